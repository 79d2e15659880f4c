// Overlap is judged exactly, element by element, so two tensors that interleave in one range of bytes do not overlap.

#pragma once

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

bool overlaps_itself(const Tensor& tensor);

/// Says whether the two tensors have a byte in common.
bool overlap(const Tensor& a, const Tensor& b);

/// Says whether both name the same elements in the same order. The stride of an axis of size 1 plays no part.
bool is_same_view(const Tensor& a, const Tensor& b);

/// Says whether an in-place statement may have that operand. It must lie apart from the destination or, unless the
/// statement scatters, be the destination element for element.
bool may_be_read_by_write(const Node& node, const Tensor& operand, const Tensor& destination);

}  // namespace fuseproof::reference
