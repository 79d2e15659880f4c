#include "compiler/types/moves.h"

#include <algorithm>
#include <set>

#include "compiler/types/axes.h"
#include "compiler/types/promotion.h"
#include "compiler/types/views.h"

namespace fuseproof {
namespace {

TensorType infer_cat(const Node& node, const TypeTable& types) {
  const std::vector<ValueId> operands = node.operands();
  if (operands.empty()) bad_input({}, "it needs at least one tensor");
  DType dtype = DType::Bool;
  Shape shape;
  for (ValueId operand : operands) {
    const TensorType& type = types[operand];
    dtype = promote(dtype, type.dtype);
    if (type.shape.empty()) bad_input({}, "a 0-d tensor cannot be concatenated");
    if (is_skipped_by_cat(type)) continue;
    const size_t axis = wrap_axis(node.arg("dim").integer(), type.shape.size());
    Shape joined = type.shape;
    if (shape.size() == joined.size()) joined[axis] = shape[axis];
    if (!shape.empty() && joined != shape)
      bad_input({}, "{} differs from the tensors before it along more than axis {}", to_string(type), axis);
    if (!shape.empty()) joined[axis] = checked_add(joined[axis], type.shape[axis]);
    shape = joined;
  }
  return {dtype, shape.empty() ? Shape{0} : shape, {}};
}

void check_flip(const Node& node, const TensorType& self) {
  std::set<size_t> seen;
  for (int64_t dim : node.arg("dims").integers()) {
    if (!seen.insert(wrap_axis(dim, self.shape.size())).second) bad_input({}, "axis {} is listed twice", dim);
  }
}

void check_roll(const Node& node, const TensorType& self) {
  const std::vector<int64_t> dims = node.arg("dims").integers();
  if (node.arg("shifts").integers().size() != std::max<size_t>(dims.size(), 1) || dims.size() > kMaxRank)
    bad_input({}, "it needs one shift for each axis, or one shift and no axis");
  if (self.shape.empty() && !dims.empty()) bad_input({}, "a 0-d tensor has no axis {}", dims[0]);
  for (int64_t dim : dims) wrap_axis(dim, self.shape.size());
}

Shape repeated_shape(const Node& node, const Shape& from) {
  Shape shape = node.arg("repeats").integers();
  if (shape.size() < from.size()) bad_input({}, "it needs a count for each of the {} axes", from.size());
  require_valid_shape(shape);
  const size_t lead = shape.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) shape[lead + axis] = checked_mul(shape[lead + axis], from[axis]);
  return shape;
}

Shape padded_shape(const Node& node, const TensorType& self) {
  const std::vector<int64_t> pad = node.arg("pad").integers();
  if (pad.size() % 2 != 0 || pad.size() > 2 * self.shape.size())
    bad_input({}, "pad must be a pair for each of the last axes of {}", to_string(self));
  require_fits(node.arg("value"), self.dtype);
  Shape shape = self.shape;
  for (size_t i = 0; i < pad.size(); i += 2) {
    int64_t& size = shape[shape.size() - 1 - (i / 2)];
    if (checked_add(size + std::min<int64_t>(pad[i], 0), std::min<int64_t>(pad[i + 1], 0)) < 0)
      bad_input({}, "the padding cuts off more than the {} elements of an axis", size);
    size = checked_add(checked_add(size, pad[i]), pad[i + 1]);
  }
  return shape;
}

}  // namespace

TensorType infer_move(const Node& node, const TypeTable& types) {
  TensorType type = node.op == Op::Cat ? infer_cat(node, types) : types[node.self()];
  switch (node.op) {
    case Op::Cat: break;
    case Op::Flip: check_flip(node, type); break;
    case Op::Roll: check_roll(node, type); break;
    case Op::Repeat: type.shape = repeated_shape(node, type.shape); break;
    case Op::Pad: type.shape = padded_shape(node, type); break;
    default: {
      const Shape part = views_of(node, type).front().type.shape;
      const TensorType& source = types[node.arg("src").value()];
      if (source.shape != part)
        bad_input({}, "{} cannot replace a part of shape {}", to_string(source), to_string(part));
    }
  }
  require_valid_shape(type.shape);
  return TensorType::contiguous(type.dtype, type.shape);
}

}  // namespace fuseproof
