#include "compiler/fusion/operand_layouts.h"

#include "compiler/types/axes.h"

namespace fuseproof {

ReducedOperand divided(ValueId value, const Layout& layout, const std::vector<bool>& is_reduced) {
  ReducedOperand operand{value, {}, {}};
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) {
    Layout& part = is_reduced[axis] ? operand.reduced : operand.kept;
    part.shape.push_back(layout.shape[axis]);
    part.strides.push_back(layout.strides[axis]);
  }
  return operand;
}

ReducedOperand along_dims(const Node& node, ValueId value, const TensorType& type) {
  return divided(value, {type.shape, type.strides}, reduced_axes(node, type.shape.size()));
}

ReducedOperand matmul_operand(const Node& node, size_t side, const TypeTable& types) {
  const ValueId value = node.args[side].value();
  TensorType type = types[value];
  const bool is_matrix = type.shape.size() > 1;
  const bool other_is_matrix = types[node.args[1 - side].value()].shape.size() > 1;
  const auto axis = std::ssize(type.shape) - (side == 1 && is_matrix ? 2 : 1);
  const Layout reduced{{type.shape[static_cast<size_t>(axis)]}, {type.strides[static_cast<size_t>(axis)]}};
  if (is_matrix && other_is_matrix) {
    // The other operand's rows or columns take the contracted axis's place in the result.
    type.shape[static_cast<size_t>(axis)] = 1;
  } else {
    type.shape.erase(type.shape.begin() + axis);
    type.strides.erase(type.strides.begin() + axis);
  }
  const Shape& result = types[node.results[0]].shape;
  return {value, {result, broadcast_strides(type, result)}, reduced};
}

std::pair<Layout, int64_t> flipped(const Node& node, const TensorType& type) {
  Layout layout{type.shape, type.strides};
  int64_t shift = 0;
  for (int64_t dim : type.shape.empty() ? Shape{} : node.arg("dims").integers()) {
    const size_t axis = wrap_axis(dim, type.shape.size());
    shift += (type.shape[axis] - 1) * type.strides[axis];
    layout.strides[axis] *= -1;
  }
  return {layout, shift};
}

}  // namespace fuseproof
