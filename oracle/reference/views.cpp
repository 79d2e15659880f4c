#include "oracle/reference/views.h"

#include "oracle/reference/axes.h"

namespace fuseproof::reference {
namespace {

Axes without(const Axes& axes, size_t first, size_t second) {
  Axes rest;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (i != first && i != second) rest.push_back(axes[i]);
  }
  return rest;
}

/// The longest runs of axes that step evenly through memory, outermost first.
Axes even_runs(const Tensor& tensor) {
  Axes runs;
  for (const Axis& axis : axes_of(tensor)) {
    if (axis.size == 1) continue;
    if (!runs.empty() && runs.back().stride == axis.size * axis.stride) {
      runs.back() = {runs.back().size * axis.size, axis.stride};
    } else {
      runs.push_back(axis);
    }
  }
  return runs;
}

/// A new shape is a view when its axes, taken in order, divide up each run.
std::optional<Tensor> reshaped(const Tensor& self, const Shape& shape) {
  Tensor view{self.storage, self.offset, TensorType::contiguous(self.type.dtype, shape)};
  if (element_count(shape) == 0) return view;
  Axes runs = even_runs(self);
  auto run = runs.begin();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (run->size % shape[i] != 0) return std::nullopt;
    run->size /= shape[i];
    view.type.strides[i] = run->stride * run->size;
    if (run->size == 1) ++run;
  }
  return view;
}

Tensor part_of(const Tensor& self, size_t axis, int64_t first, int64_t count, int64_t step) {
  Axes axes = axes_of(self);
  const int64_t stride = axes[axis].stride;
  axes[axis] = {count, count > 1 ? stride * step : stride};
  return with_axes(self, axes, first * stride);
}

Tensor as_dtype(Tensor tensor, DType dtype) {
  const int64_t old_size = size_of(tensor.type.dtype);
  tensor.type.dtype = dtype;
  if (old_size == size_of(dtype)) return tensor;
  if (tensor.offset * old_size % size_of(dtype) != 0)
    bad_input({}, "view: the storage offset is not a whole number of {} elements", name_of(dtype));
  tensor.offset = tensor.offset * old_size / size_of(dtype);
  for (int64_t& stride : tensor.type.strides) stride = stride * old_size / size_of(dtype);
  tensor.type.strides.back() = 1;
  tensor.type.shape.back() = tensor.type.shape.back() * old_size / size_of(dtype);
  return tensor;
}

size_t axis_named(std::string_view param, const Node& node, const Tensor& self) {
  return position(node.arg(param).integer(), self.type.shape.size());
}

}  // namespace

Shape asked_shape(const Node& node, const Tensor& self) {
  Shape shape = node.args[1].integers();
  const int64_t product = element_count(shape);
  std::ranges::replace(shape, -1, product == 0 ? 0 : element_count(self.type.shape) / -product);
  return shape;
}

Tensor sliced(const Node& node, const Tensor& self) {
  const size_t axis = axis_named("dim", node, self);
  const auto size = static_cast<size_t>(self.type.shape[axis]);
  const Argument& start = node.arg("start");
  const Argument& end = node.arg("end");
  const auto first = static_cast<int64_t>(start.is_none() ? 0 : std::min(position(start.integer(), size), size));
  const auto last = static_cast<int64_t>(end.is_none() ? size : std::min(position(end.integer(), size), size));
  const int64_t step = node.arg("step").integer();
  return part_of(self, axis, first, last > first ? ((last - first - 1) / step) + 1 : 0, step);
}

Tensor selected(const Node& node, const Tensor& self) {
  const size_t axis = axis_named("dim", node, self);
  const Axes axes = axes_of(self);
  const auto index = static_cast<int64_t>(position(node.arg("index").integer(), static_cast<size_t>(axes[axis].size)));
  return with_axes(self, without(axes, axis, axis), index * axes[axis].stride);
}

std::optional<std::vector<Tensor>> pieces(const Node& node, const Tensor& self) {
  const size_t axis = axis_named("dim", node, self);
  const int64_t size = self.type.shape[axis];
  std::vector<int64_t> lengths = node.arg("split_size").integers();
  if (node.arg("split_size").is<int64_t>()) {
    const int64_t each = lengths[0];
    lengths = {std::min(each, size)};
    for (int64_t left = size - lengths[0]; left > 0; left -= each) lengths.push_back(std::min(each, left));
  }
  std::vector<Tensor> parts;
  int64_t first = 0;
  for (int64_t length : lengths) {
    parts.push_back(part_of(self, axis, first, length, 1));
    first += length;
  }
  return parts;
}

Tensor diagonal(const Node& node, const Tensor& self) {
  const Axes axes = axes_of(self);
  const size_t down = position(node.arg("dim1").integer(), axes.size());
  const size_t across = position(node.arg("dim2").integer(), axes.size());
  const int64_t offset = std::clamp(node.arg("offset").integer(), -axes[down].size, axes[across].size);
  const Axis& shifted = axes[offset > 0 ? across : down];
  const int64_t length = std::min(shifted.size - std::abs(offset), axes[offset > 0 ? down : across].size);
  Axes result = without(axes, down, across);
  result.push_back({length, axes[down].stride + axes[across].stride});
  return with_axes(self, result, length > 0 ? std::abs(offset) * shifted.stride : 0);
}

Tensor windows(const Node& node, const Tensor& self) {
  const int64_t size = node.arg("size").integer();
  const int64_t step = node.arg("step").integer();
  if (self.type.shape.empty()) return with_axes(self, {{size, 1}});
  const size_t axis = position(node.arg("dimension").integer(), self.type.shape.size());
  Axes axes = axes_of(part_of(self, axis, 0, ((self.type.shape[axis] - size) / step) + 1, step));
  axes.push_back({size, self.type.strides[axis]});
  return with_axes(self, axes);
}

Tensor squeezed(const Node& node, const Tensor& self) {
  std::vector<bool> dropped(self.type.shape.size(), node.arg("dim").is_none());
  for (int64_t dim : node.arg("dim").integers()) {
    if (!dropped.empty()) dropped[position(dim, dropped.size())] = true;
  }
  for (size_t i = 0; i < dropped.size(); ++i) dropped[i] = dropped[i] && self.type.shape[i] == 1;
  return only_axes(self, dropped, false);
}

Tensor expanded(const Node& node, const Tensor& self) {
  Shape shape = node.arg("size").integers();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = self.type.shape[axis + self.type.shape.size() - shape.size()];
  }

  return stretched(self, shape);
}

std::optional<Tensor> reshaped_view(const Node& node, const Tensor& self) {
  return node.args[1].is_none() ? as_dtype(self, node.args[2].as<DType>()) : reshaped(self, asked_shape(node, self));
}

Tensor permuted(const Node& node, const Tensor& self) {
  const Axes axes = axes_of(self);
  Axes reordered;
  for (int64_t dim : node.arg("dims").integers()) reordered.push_back(axes[position(dim, axes.size())]);
  return with_axes(self, reordered);
}

Tensor transposed(const Node& node, const Tensor& self) {
  Axes axes = axes_of(self);
  if (!axes.empty()) std::swap(axes[axis_named("dim0", node, self)], axes[axis_named("dim1", node, self)]);
  return with_axes(self, axes);
}

Tensor unsqueezed(const Node& node, const Tensor& self) {
  Axes axes = axes_of(self);
  axes.insert(axes.begin() + static_cast<ptrdiff_t>(position(node.arg("dim").integer(), axes.size() + 1)), {1, 1});
  return with_axes(self, axes);
}

Tensor strided(const Node& node, const Tensor& self) {
  const Argument& offset = node.arg("storage_offset");
  return {self.storage,
          offset.is_none() ? self.offset : offset.integer(),
          {self.type.dtype, node.arg("size").integers(), node.arg("stride").integers()}};
}

Tensor itself(const Node& /*node*/, const Tensor& self) { return self; }

std::optional<Tensor> itself_if_dense(const Node& /*node*/, const Tensor& self) {
  const Axes runs = even_runs(self);
  const bool is_dense =
      runs.empty() || (runs.size() == 1 && runs[0].stride == 1) || element_count(self.type.shape) == 0;
  return is_dense ? std::optional(self) : std::nullopt;
}

std::optional<Tensor> itself_if_unchanged(const Node& node, const Tensor& self) {
  const bool is_unchanged = node.arg("dtype").as<DType>() == self.type.dtype && !node.arg("copy").as<bool>();
  return is_unchanged ? std::optional(self) : std::nullopt;
}

}  // namespace fuseproof::reference
