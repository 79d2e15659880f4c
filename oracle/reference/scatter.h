#pragma once

#include <vector>

#include "oracle/reference/profile.h"
#include "oracle/reference/rearrange.h"
#include "oracle/reference/rows.h"
#include "oracle/reference/storage.h"

namespace fuseproof::reference {

/// The offset that an indexed statement touches at each point, given each pick's indices. It reports one out of range.
std::vector<int64_t> picked_offsets(const Node& node, const Indexed& indexed, const std::vector<Row>& indices);

/// Puts or adds each value at its offset. It reports duplicates that store different values.
void scatter(const Node& node, Storage& storage, DType dtype, const std::vector<int64_t>& offsets, const Row& values,
             const Profile& profile);

}  // namespace fuseproof::reference
