#pragma once

#include "compiler/fusion/fusion.h"

namespace fuseproof {

/// Whether one point of the domain may write bytes that another reads.
bool races_with_itself(const Fusion& fusion);

}  // namespace fuseproof
