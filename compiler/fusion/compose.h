#pragma once

#include <variant>

#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"

namespace fuseproof {

/// The composition would be affine if `axis` of the domain were cut into [extent / inner, inner].
struct NeedsSplit {
  size_t axis;
  int64_t inner;
};

struct NotAffine {};

/// Given the row-major `position` of an element of `shape`, gives the sum of its coordinates times `strides`.
///
/// That takes a division for each axis, which can be done on the position's own strides if no digit carries:
///
///   position = 6 * i + j (i < 4, j < 6), shape [4, 6], strides [1, 4]   =>   i + 4 * j
///   position = k (k < 24), the same shape and strides                   =>   NeedsSplit{k, 6}
std::variant<Affine, NeedsSplit, NotAffine> compose(const Affine& position, const Shape& domain, const Shape& shape,
                                                    const Strides& strides);

/// Whether the index uses only the domain's first `axes` axes, and differs at every point of those.
bool is_one_to_one(const Affine& index, const Shape& domain, size_t axes);

}  // namespace fuseproof
