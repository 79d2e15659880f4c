// The relaxations that give up a part of a dtype's range: its subnormals, its NaNs, or the integers that overflow.

#pragma once

#include "oracle/reference/pointwise.h"
#include "oracle/reference/profile.h"
#include "oracle/reference/rows.h"

namespace fuseproof::reference {

/// Whether the element may be subnormal, for a target that takes such a number as zero.
bool may_be_flushed(const Profile& profile, DType dtype, const Element& element);

/// Applies to every element that a statement reads or gives.
Element in_range(const Profile& profile, DType dtype, const Element& element);

/// Applies to the results of arithmetic, whose inner steps may have been flushed.
Element after_underflow(const Profile& profile, DType dtype, const Element& result);

/// Whether a statement that computes in `dtype` may give anything for these operands. For a pointwise statement they
/// are its arguments, and for any other the row.
bool is_unspecified(const Profile& profile, const Node& node, DType dtype, std::span<const Element> operands);

/// The same for one element of a matrix product.
bool is_unspecified_dot(const Profile& profile, DType dtype, const Row& a, const Row& b);

}  // namespace fuseproof::reference
