#pragma once

// Each function takes the bound that the strict rules gave, and widens it by what the profile allows (profile.h).

#include "oracle/reference/pointwise.h"
#include "oracle/reference/profile.h"
#include "oracle/reference/rows.h"

namespace fuseproof::reference {

using Conversion = Element (*)(const Element& element, DType from, DType to);

/// Returns the conversion that an explicit cast makes under this profile.
Conversion cast_under(const Profile& profile, const Node& node);

/// Applies the relaxations that hold for any result of arithmetic. The other functions here apply them too.
Element relaxed_result(const Profile& profile, DType dtype, Element strict);

Element relaxed_scalar(const Profile& profile, DType dtype, const Argument& number, const Element& strict);
Element relaxed_pointwise(const Profile& profile, const Node& node, DType dtype, const PointOperands& x,
                          const Element& strict);
Element relaxed_reduction(const Profile& profile, const Node& node, DType dtype, const Row& row, const Element& strict);

/// Relaxes one element of a matrix product, which is that of the two rows.
Element relaxed_dot(const Profile& profile, DType dtype, const Row& a, const Row& b, Element strict);

Row relaxed_row(const Profile& profile, const Node& node, DType dtype, RowOperands operands, Row strict);

Row relaxed_creation(const Profile& profile, const Node& node, DType dtype, Row strict);

/// Relaxes one element of a scatter that adds.
Element relaxed_total(const Profile& profile, const Node& node, DType dtype, const Element& old, const Row& terms,
                      const Element& strict);

}  // namespace fuseproof::reference
