#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof {

/// How well the kernels coalesce: over all instructions that a warp issues to global memory, the bytes that it asks
/// for, as a share of the 32-byte sectors that they lie in.
///
/// It runs the first, the middle and the last of each kernel's blocks and of each loop's iterations, and lets the
/// middle one stand for the others. Each kernel counts once, and an index that is data counts as 0.
double sector_use(const plan::Plan& plan);

}  // namespace fuseproof
