#include "oracle/reference/layout.h"

#include <algorithm>
#include <cmath>

#include "oracle/reference/limits.h"
#include "oracle/reference/rearrange.h"

namespace fuseproof::reference {
namespace {

struct Axis {
  int64_t size;
  int64_t stride;
};
using Axes = std::vector<Axis>;

Axes axes_of(const Tensor& tensor) {
  Axes axes;
  for (size_t i = 0; i < tensor.type.shape.size(); ++i) axes.push_back({tensor.type.shape[i], tensor.type.strides[i]});
  return axes;
}

Tensor with_axes(const Tensor& base, const Axes& axes, int64_t shift = 0) {
  Tensor tensor{base.storage, base.offset + shift, {base.type.dtype, {}, {}}};
  for (const Axis& axis : axes) {
    tensor.type.shape.push_back(axis.size);
    tensor.type.strides.push_back(axis.stride);
  }
  return tensor;
}

size_t position(int64_t index, size_t count) {
  return static_cast<size_t>(index >= 0 ? index : std::max<int64_t>(index + static_cast<int64_t>(count), 0));
}

Axes without(const Axes& axes, size_t first, size_t second) {
  Axes rest;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (i != first && i != second) rest.push_back(axes[i]);
  }
  return rest;
}

Shape asked_shape(const Node& node, const Tensor& self) {
  Shape shape = node.args[1].integers();
  const int64_t product = element_count(shape);
  std::ranges::replace(shape, -1, product == 0 ? 0 : element_count(self.type.shape) / -product);
  return shape;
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

Tensor sliced(const Node& node, const Tensor& self, size_t axis) {
  const auto size = static_cast<size_t>(self.type.shape[axis]);
  const Argument& start = node.arg("start");
  const Argument& end = node.arg("end");
  const auto first = static_cast<int64_t>(start.is_none() ? 0 : std::min(position(start.integer(), size), size));
  const auto last = static_cast<int64_t>(end.is_none() ? size : std::min(position(end.integer(), size), size));
  const int64_t step = node.arg("step").integer();
  return part_of(self, axis, first, last > first ? ((last - first - 1) / step) + 1 : 0, step);
}

Tensor selected(const Node& node, const Tensor& self, size_t axis) {
  const Axes axes = axes_of(self);
  const auto index = static_cast<int64_t>(position(node.arg("index").integer(), static_cast<size_t>(axes[axis].size)));
  return with_axes(self, without(axes, axis, axis), index * axes[axis].stride);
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

std::vector<Tensor> pieces(const Node& node, const Tensor& self, size_t axis) {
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

std::optional<Tensor> single_view(const Node& node, const Tensor& self) {
  Axes axes = axes_of(self);
  const auto axis = [&](std::string_view param) { return position(node.arg(param).integer(), axes.size()); };
  switch (node.op) {
    case Op::View:
    case Op::Reshape:
      return node.args[1].is_none() ? as_dtype(self, node.args[2].as<DType>())
                                    : reshaped(self, asked_shape(node, self));
    case Op::Permute: {
      Axes reordered;
      for (int64_t dim : node.arg("dims").integers()) reordered.push_back(axes[position(dim, axes.size())]);
      return with_axes(self, reordered);
    }
    case Op::Transpose:
      if (!axes.empty()) std::swap(axes[axis("dim0")], axes[axis("dim1")]);
      return with_axes(self, axes);
    case Op::Expand: return expanded(node, self);
    case Op::Slice: return sliced(node, self, axis("dim"));
    case Op::Select: return selected(node, self, axis("dim"));

    case Op::Squeeze: return squeezed(node, self);
    case Op::Unsqueeze:
      axes.insert(axes.begin() + static_cast<ptrdiff_t>(position(node.arg("dim").integer(), axes.size() + 1)), {1, 1});
      return with_axes(self, axes);
    case Op::Diagonal: return diagonal(node, self);
    case Op::Unfold: return windows(node, self);
    case Op::AsStrided: {
      const Argument& offset = node.arg("storage_offset");
      return Tensor{self.storage,
                    offset.is_none() ? self.offset : offset.integer(),
                    {self.type.dtype, node.arg("size").integers(), node.arg("stride").integers()}};
    }
    case Op::Detach: return self;
    case Op::Contiguous: {
      const Axes runs = even_runs(self);
      const bool is_dense =
          runs.empty() || (runs.size() == 1 && runs[0].stride == 1) || element_count(self.type.shape) == 0;
      return is_dense ? std::optional(self) : std::nullopt;
    }
    case Op::To:
      return node.arg("dtype").as<DType>() == self.type.dtype && !node.arg("copy").as<bool>() ? std::optional(self)
                                                                                              : std::nullopt;
    default: return std::nullopt;
  }
}

int64_t range_length(const Node& node) {
  const bool has_both = !node.args[0].is_none() && !node.args[1].is_none();
  const Argument start = has_both ? node.args[0] : Argument{int64_t{0}};
  const Argument& end = node.args[node.args[1].is_none() ? 0 : 1];
  const Argument& step = node.arg("step");
  if (start.is<double>() || end.is<double>() || step.is<double>()) {
    return static_cast<int64_t>(std::ceil((end.real() - start.real()) / step.real()));
  }
  const int64_t distance = end.integer() - start.integer();
  return distance == 0 ? 0 : ((distance - (distance > 0 ? 1 : -1)) / step.integer()) + 1;
}

Shape created_shape(const Node& node, const Tensors& tensors) {
  if (node.args[0].is_value()) return tensors[node.self()].type.shape;
  if (node.op == Op::Arange) return {range_length(node)};
  if (node.op != Op::Tensor) return node.arg("size").integers();
  if (!node.arg("shape").is_none()) return node.arg("shape").integers();
  Shape shape;
  for (const Argument* level = &node.arg("data"); level != nullptr && level->is<ArgumentList>();) {
    const auto& items = level->as<ArgumentList>();
    shape.push_back(std::ssize(items));
    level = items.empty() ? nullptr : items.data();
  }
  return shape;
}

Shape matmul_shape(const Tensor& left, const Tensor& right) {
  Shape shape = matmul_operands(left, right).first.type.shape;
  shape.pop_back();
  if (left.type.shape.size() == 1) shape.erase(shape.end() - 2);
  if (right.type.shape.size() == 1) shape.pop_back();
  return shape;
}

}  // namespace

std::optional<std::vector<Tensor>> view_results(const Node& node, const Tensors& tensors) {
  if (node.callee || !node.args[0].is_value()) return std::nullopt;
  const Tensor& self = tensors[node.self()];
  if (node.op == Op::Split) return pieces(node, self, position(node.arg("dim").integer(), self.type.shape.size()));
  if (node.info().family != Family::View && node.op != Op::Contiguous && node.op != Op::To) return std::nullopt;
  const std::optional<Tensor> view = single_view(node, self);
  return view ? std::optional(std::vector{*view}) : std::nullopt;
}

Shape result_shape(const Node& node, const Tensors& tensors) {
  Shape shape;
  switch (node.info().family) {
    case Family::Create: return created_shape(node, tensors);
    case Family::View: return asked_shape(node, tensors[node.self()]);
    case Family::Lowered: return node.args[0].integers();
    case Family::Move: return move_of(node, tensors).shape;
    case Family::Indexed: {
      const Tensor& self = tensors[node.self()];
      if (node.op == Op::Gather) return tensors[node.args[2].value()].type.shape;
      return node.op == Op::IndexSelect && !self.type.shape.empty() ? indexed_of(node, self, tensors).base.type.shape
                                                                    : self.type.shape;
    }
    case Family::Reduce: {
      const Shape& from = tensors[node.self()].type.shape;
      const std::vector<bool> inner = inner_axes(node, from.size());
      for (size_t i = 0; i < from.size(); ++i) {
        if (!inner[i]) shape.push_back(from[i]);
        if (inner[i] && node.arg("keepdim").as<bool>()) shape.push_back(1);
      }
      return shape;
    }
    default:
      if (node.op == Op::Matmul) return matmul_shape(tensors[node.self()], tensors[node.args[1].value()]);
      for (ValueId operand : node.operands()) shape = joint_shape(shape, tensors[operand].type.shape);
      return shape;
  }
}

Shape joint_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t back = 1; back <= b.size(); ++back) {
    if (b[b.size() - back] != 1) a[a.size() - back] = b[b.size() - back];
  }
  return a;
}

Tensor replaced_part(const Node& node, const Tensor& self) {
  const size_t axis = position(node.arg("dim").integer(), self.type.shape.size());
  return node.op == Op::SliceScatter ? sliced(node, self, axis) : selected(node, self, axis);
}

std::vector<bool> inner_axes(const Node& node, size_t rank) {
  std::vector<bool> inner(rank);
  if (const Argument& normalized = node.arg("normalized_shape"); !normalized.is_none()) {
    std::fill_n(inner.rbegin(), normalized.integers().size(), true);
    return inner;
  }
  const std::vector<int64_t> dims = node.arg("dim").integers();
  const bool tests_truth = node.op == Op::Any || node.op == Op::All;
  if (tests_truth ? node.arg("dim").is_none() : dims.empty()) inner.flip();
  for (int64_t dim : dims) {
    if (rank > 0) inner[position(dim, rank)] = true;
  }
  return inner;
}

Tensor stretched(const Tensor& tensor, const Shape& shape) {
  Axes axes = axes_of(tensor);
  axes.insert(axes.begin(), shape.size() - axes.size(), {1, 0});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (axes[i].size != shape[i]) axes[i] = {shape[i], 0};
  }
  return with_axes(tensor, axes);
}

Tensor only_axes(const Tensor& tensor, const std::vector<bool>& mask, bool wanted) {
  Axes kept;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] == wanted) kept.push_back({tensor.type.shape[i], tensor.type.strides[i]});
  }
  return with_axes(tensor, kept);
}

std::pair<Tensor, Tensor> matmul_operands(const Tensor& left, const Tensor& right) {
  constexpr Axis kAbsent{1, 0};
  Axes a = axes_of(left);
  Axes b = axes_of(right);
  if (a.size() == 1) a.insert(a.begin(), kAbsent);
  if (b.size() == 1) b.push_back(kAbsent);
  a.insert(a.end() - 1, kAbsent);
  std::swap(b[b.size() - 2], b.back());
  b.insert(b.end() - 2, kAbsent);
  const Tensor rows = with_axes(left, a);
  const Tensor columns = with_axes(right, b);
  const Shape shape = joint_shape(rows.type.shape, columns.type.shape);
  return {stretched(rows, shape), stretched(columns, shape)};
}

std::vector<int64_t> offsets_of(const Tensor& tensor) {
  require_interpretable(tensor.type.shape);
  std::vector<int64_t> offsets(static_cast<size_t>(element_count(tensor.type.shape)), tensor.offset);
  size_t done = 1;
  for (size_t axis = tensor.type.shape.size(); axis-- > 0 && !offsets.empty();) {
    const size_t count = done * static_cast<size_t>(tensor.type.shape[axis]);
    int64_t step = 0;
    for (size_t start = done; start < count; start += done) {
      step += tensor.type.strides[axis];
      for (size_t i = 0; i < done; ++i) offsets[start + i] = offsets[i] + step;
    }
    done = count;
  }
  return offsets;
}

}  // namespace fuseproof::reference
