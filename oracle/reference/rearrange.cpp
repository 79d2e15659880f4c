#include "oracle/reference/rearrange.h"

#include <algorithm>
#include <utility>

#include "oracle/reference/views.h"

namespace fuseproof::reference {
namespace {

Tensor dense(const Shape& shape) { return {0, 0, TensorType::contiguous(DType::U8, shape)}; }

size_t axis_of(int64_t dim, const Shape& shape) { return static_cast<size_t>(dim < 0 ? dim + std::ssize(shape) : dim); }

Tensor narrowed(Tensor tensor, size_t axis, int64_t first, int64_t count) {
  tensor.offset += first * tensor.type.strides[axis];
  tensor.type.shape[axis] = count;
  return tensor;
}

Move replacement(const Node& node, const Shape& shape, Tensor (*part_of)(const Node&, const Tensor&)) {
  const Tensor part = part_of(node, dense(shape));
  return {shape, {{dense(shape), 0, dense(shape)}, {part, 1, dense(part.type.shape)}}};
}

Tensor at_least_1d(const Tensor& tensor) { return tensor.type.shape.empty() ? stretched(tensor, {1}) : tensor; }

/// The tensor with axes of size 1 after its own, stretched to `shape`.
Tensor placed(Tensor tensor, size_t trailing_axes, const Shape& shape) {
  tensor.type.shape.insert(tensor.type.shape.end(), trailing_axes, 1);
  tensor.type.strides.insert(tensor.type.strides.end(), trailing_axes, 0);
  return stretched(tensor, shape);
}

Indexed by_several_indices(const Node& node, const Tensor& self, const Tensors& tensors) {
  const auto& indices = node.args[1].as<ArgumentList>();
  std::vector<bool> is_indexed(self.type.shape.size());
  Shape joint;
  int runs = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    is_indexed[axis] = indices[axis].is_value();
    if (!is_indexed[axis]) continue;
    joint = joint_shape(joint, tensors[indices[axis].value()].type.shape);
    runs += axis == 0 || !is_indexed[axis - 1] ? 1 : 0;
  }
  Indexed indexed{only_axes(self, is_indexed, false), {}, {}, node.args[2].value()};
  Shape& shape = indexed.base.type.shape;
  const ptrdiff_t leading = runs > 1 ? 0 : std::ranges::find_if(indices, &Argument::is_value) - indices.begin();
  const size_t trailing = shape.size() - static_cast<size_t>(leading);
  shape.insert(shape.begin() + leading, joint.begin(), joint.end());
  indexed.base.type.strides.insert(indexed.base.type.strides.begin() + leading, joint.size(), 0);
  indexed.picked_axes.resize(shape.size());
  std::fill_n(indexed.picked_axes.begin() + leading, joint.size(), true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (!is_indexed[axis]) continue;
    const ValueId index = indices[axis].value();
    indexed.picks.push_back(
        {index, placed(tensors[index], trailing, shape), self.type.shape[axis], self.type.strides[axis]});
  }
  const Tensor& values = tensors[node.args[2].value()];
  std::vector<bool> is_surplus(values.type.shape.size());
  std::fill_n(is_surplus.begin(), std::max<ptrdiff_t>(std::ssize(is_surplus) - std::ssize(shape), 0), true);
  indexed.source = stretched(only_axes(values, is_surplus, false), shape);
  return indexed;
}

}  // namespace

Move concatenation(const Node& node, const Tensors& tensors) {
  std::vector<Shape> shapes;
  for (ValueId operand : node.operands()) shapes.push_back(tensors[operand].type.shape);
  const auto model = std::ranges::find_if(shapes, [](const Shape& shape) { return shape != Shape{0}; });
  if (model == shapes.end()) return {{0}, {}};
  Move move{*model, {}};
  const size_t axis = axis_of(node.args[1].integer(), move.shape);
  const auto length = [&](const Shape& shape) { return shape == Shape{0} ? 0 : shape[axis]; };
  move.shape[axis] = 0;
  for (const Shape& shape : shapes) move.shape[axis] += length(shape);
  int64_t first = 0;
  for (size_t i = 0; i < shapes.size(); first += length(shapes[i++])) {
    if (length(shapes[i]) > 0)
      move.pieces.push_back({narrowed(dense(move.shape), axis, first, length(shapes[i])), i, dense(shapes[i])});
  }
  return move;
}

Move reversal(const Node& node, const Tensors& tensors) {
  const Shape& shape = tensors[node.self()].type.shape;
  Tensor source = dense(shape);
  for (int64_t dim : node.args[1].integers()) {
    if (shape.empty()) break;
    int64_t& stride = source.type.strides[axis_of(dim, shape)];
    source.offset += (shape[axis_of(dim, shape)] - 1) * stride;
    stride = -stride;
  }
  return {shape, {{dense(shape), 0, source}}};
}

Move rotation(const Node& node, const Tensors& tensors) {
  const Shape& shape = tensors[node.self()].type.shape;
  if (element_count(shape) == 0) return {shape, {}};
  const std::vector<int64_t> shifts = node.args[1].integers();
  const std::vector<int64_t> dims = node.args[2].integers();
  const Shape sizes = dims.empty() ? Shape{element_count(shape)} : shape;
  Shape totals(sizes.size());
  for (size_t i = 0; i < shifts.size(); ++i) {
    const size_t axis = dims.empty() ? 0 : axis_of(dims[i], sizes);
    totals[axis] = (totals[axis] + (shifts[i] % sizes[axis]) + sizes[axis]) % sizes[axis];
  }
  Move move{shape, {{dense(sizes), 0, dense(sizes)}}};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t wrapped = totals[axis];
    const int64_t rest = sizes[axis] - wrapped;
    if (wrapped == 0) continue;
    for (const Move::Piece& piece : std::exchange(move.pieces, {})) {
      move.pieces.push_back({narrowed(piece.target, axis, 0, wrapped), 0, narrowed(piece.source, axis, rest, wrapped)});
      move.pieces.push_back({narrowed(piece.target, axis, wrapped, rest), 0, narrowed(piece.source, axis, 0, rest)});
    }
  }
  return move;
}

Move repetition(const Node& node, const Tensors& tensors) {
  Shape from = tensors[node.self()].type.shape;
  Move move{node.args[1].integers(), {}};
  from.insert(from.begin(), move.shape.size() - from.size(), 1);
  Shape tiles;
  Shape one_tile;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    tiles.insert(tiles.end(), {move.shape[axis], from[axis]});
    one_tile.insert(one_tile.end(), {1, from[axis]});
    move.shape[axis] *= from[axis];
  }
  move.pieces = {{dense(tiles), 0, stretched(dense(one_tile), tiles)}};
  return move;
}

Move padding(const Node& node, const Tensors& tensors) {
  const Shape& from = tensors[node.self()].type.shape;
  const std::vector<int64_t> amounts = node.args[1].integers();
  Shape before(from.size());
  Shape shape = from;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const size_t axis = from.size() - 1 - (i / 2);
    shape[axis] += amounts[i];
    if (i % 2 == 0) before[axis] = amounts[i];
  }
  Move::Piece inside{dense(shape), 0, dense(from)};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t first = std::max<int64_t>(before[axis], 0);
    const int64_t count = std::max<int64_t>(std::min(shape[axis], before[axis] + from[axis]) - first, 0);
    inside.target = narrowed(inside.target, axis, first, count);
    inside.source = narrowed(inside.source, axis, first - before[axis], count);
  }
  return {shape, {{dense(shape), std::nullopt, stretched(dense({}), shape)}, inside}};
}

Move slice_replacement(const Node& node, const Tensors& tensors) {
  return replacement(node, tensors[node.self()].type.shape, sliced);
}

Move select_replacement(const Node& node, const Tensors& tensors) {
  return replacement(node, tensors[node.self()].type.shape, selected);
}

Shape index_shape(const Node& node, const Tensors& tensors) { return tensors[node.args[2].value()].type.shape; }

Shape selected_shape(const Node& node, const Tensors& tensors) {
  const Tensor& self = tensors[node.self()];
  return self.type.shape.empty() ? Shape{} : indexed_of(node, self, tensors).base.type.shape;
}

Indexed indexed_of(const Node& node, const Tensor& self, const Tensors& tensors) {
  if (node.op == Op::IndexPut) return by_several_indices(node, self, tensors);
  Indexed indexed{at_least_1d(self), {}, {}};
  Shape& shape = indexed.base.type.shape;
  const size_t axis = axis_of(node.args[1].integer(), shape);
  Indexed::Pick pick{node.args[2].value(), at_least_1d(tensors[node.args[2].value()]), shape[axis],
                     std::exchange(indexed.base.type.strides[axis], 0)};
  if (node.op == Op::Gather || node.op == Op::Scatter || node.op == Op::ScatterAdd) {
    shape = pick.index.type.shape;
  } else {
    shape[axis] = pick.index.type.shape[0];
    pick.index = placed(pick.index, shape.size() - 1 - axis, shape);
  }
  indexed.picks = {pick};
  indexed.picked_axes.resize(indexed.base.type.strides.size());
  indexed.picked_axes[axis] = true;
  if (!reads_by_index(node) && node.args[3].is_value()) {
    indexed.source_operand = node.args[3].value();
    indexed.source = at_least_1d(tensors[node.args[3].value()]);
    indexed.source.type.shape = shape;
  }
  return indexed;
}

}  // namespace fuseproof::reference
