#pragma once

#include <array>

#include "compiler/fusion/fusion.h"

namespace fuseproof {

/// The two kernels of a reduction whose rows are shared by several blocks. The first leaves each block's partial
/// results in memory, and the second combines them in a fixed order and does all that comes after. So nothing depends
/// on the order in which blocks run.
///
/// The n-th partial write of the first is the n-th partial read of the second.
std::array<Fusion, 2> split_across_grid(const Fusion& fusion);

/// The arrays of partial results, in that order.
std::vector<StorageType> partials_of(const Fusion& fusion);

}  // namespace fuseproof
