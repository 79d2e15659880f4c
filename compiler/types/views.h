#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// A result that shares its operand's storage.
struct View {
  TensorType type;
  int64_t offset = 0;  ///< This counts elements from the operand's first. `as_strided` may replace the total.
};

/// Whether the statement returns views of its first argument, rather than fresh storage. For `reshape`, `contiguous`
/// and `to` that depends on the operand.
bool returns_view(const Node& node, const TensorType& self);

/// Whether the statement only makes views of its first argument.
bool is_view(const Node& node, const TypeTable& types);

/// The results of a statement that `returns_view`, or the part of `self` that a slice or select scatter replaces.
std::vector<View> views_of(const Node& node, const TensorType& self);

/// The shape that a `view` or `reshape` asks for, with its -1 filled in.
Shape requested_shape(const Node& node, const TensorType& self);

}  // namespace fuseproof
