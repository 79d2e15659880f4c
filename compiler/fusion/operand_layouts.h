// Says how each kind of statement indexes its operands.

#pragma once

#include <vector>

#include "compiler/types/infer.h"

namespace fuseproof {

struct Layout {
  Shape shape;
  Strides strides;
};

/// Says how a reduction indexes one operand.
struct ReducedOperand {
  ValueId value{};
  Layout kept;
  Layout reduced;
};

/// Divides the axes into those that `is_reduced` marks and the rest.
ReducedOperand divided(ValueId value, const Layout& layout, const std::vector<bool>& is_reduced);

/// Divides the axes of the operand, or of the result, of a reduction or scan.
ReducedOperand along_dims(const Node& node, ValueId value, const TensorType& type);

/// Removes the contracted axis, and broadcasts what is left to the result's shape.
ReducedOperand matmul_operand(const Node& node, size_t side, const TypeTable& types);

/// The operand of a `flip` with its strides negated, and how far its first element then lies from the old one.
std::pair<Layout, int64_t> flipped(const Node& node, const TensorType& type);

}  // namespace fuseproof
