#pragma once

// The meaning of indices that are data. A scatter may visit its points in any order, so duplicate indices are allowed
// only where the order cannot matter beyond rounding: they add, or they all store the same value.

#include <vector>

#include "oracle/reference/profile.h"
#include "oracle/reference/rearrange.h"
#include "oracle/reference/rows.h"
#include "oracle/reference/storage.h"

namespace fuseproof::reference {

/// Returns the offset that an indexed statement touches at each point, given each pick's indices. An index out of range
/// is reported as bad input.
std::vector<int64_t> picked_offsets(const Node& node, const Indexed& indexed, const std::vector<Row>& indices);

/// Puts or adds each value at its offset. Duplicates that store different values are reported as bad input.
void scatter(const Node& node, Storage& storage, DType dtype, const std::vector<int64_t>& offsets, const Row& values,
             const Profile& profile);

}  // namespace fuseproof::reference
