#include "compiler/types/axes.h"

#include <algorithm>

namespace fuseproof {

size_t wrap_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  if (axis < -count || axis >= count)
    bad_input({}, "axis {} is out of range; it must be {} to {}", axis, -count, count - 1);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<bool> reduced_axes(const Node& node, size_t rank) {
  const Argument& dim = node.arg("dim");
  const std::vector<int64_t> axes = dim.integers();
  // An empty list means every axis, except to `any` and `all`, where it means none.
  const bool every = dim.is_none() || (axes.empty() && node.op != Op::Any && node.op != Op::All);
  std::vector<bool> reduced(std::max<size_t>(rank, 1), every);
  for (int64_t axis : axes) {
    if (reduced[wrap_axis(axis, rank)]) bad_input({}, "axis {} is listed twice", axis);
    reduced[wrap_axis(axis, rank)] = true;
  }
  reduced.resize(rank);
  return reduced;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = shape[shape.size() - shorter.size() + i];
    if (size != shorter[i] && size != 1 && shorter[i] != 1) {
      bad_input({}, "the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    if (size == 1) size = shorter[i];
  }
  return shape;
}

Strides broadcast_strides(const TensorType& type, const Shape& shape) {
  Strides strides(shape.size(), 0);
  const size_t lead = shape.size() - type.shape.size();
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] == shape[lead + axis]) strides[lead + axis] = type.strides[axis];
  }
  return strides;
}

}  // namespace fuseproof
