#include "compiler/types/views.h"

#include <algorithm>
#include <utility>

#include "compiler/types/axes.h"

namespace fuseproof {
namespace {

constexpr int64_t kMaxSplitPieces = 4096;

size_t existing_axis(const Argument& axis, const TensorType& self) {
  if (self.shape.empty()) bad_input({}, "a 0-d tensor has no axis {}", axis.integer());
  return wrap_axis(axis.integer(), self.shape.size());
}

void erase_axis(TensorType& type, size_t axis) {
  type.shape.erase(type.shape.begin() + static_cast<ptrdiff_t>(axis));
  type.strides.erase(type.strides.begin() + static_cast<ptrdiff_t>(axis));
}

void append_axis(TensorType& type, int64_t size, int64_t stride) {
  type.shape.push_back(size);
  type.strides.push_back(stride);
}

/// Strides that give `self` a new shape without moving it. Each dense run of old axes must be cut into whole new axes.
std::optional<Strides> strides_for_shape(const TensorType& self, const Shape& shape) {
  if (element_count(shape) == 0) return shape == self.shape ? self.strides : contiguous_strides(shape);
  Strides strides(shape.size(), 1);
  size_t old_axis = self.shape.size();
  int64_t left_in_run = 1;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    while (left_in_run % shape[axis] != 0) {
      --old_axis;
      if (self.shape[old_axis] == 1) continue;
      if (left_in_run == 1) stride = self.strides[old_axis];
      if (self.strides[old_axis] != stride * left_in_run) return std::nullopt;
      left_in_run *= self.shape[old_axis];
    }
    strides[axis] = stride;
    stride = checked_mul(stride, shape[axis]);
    left_in_run /= shape[axis];
  }
  return strides;
}

View reshaped(const Node& node, const TensorType& self) {
  const Shape shape = requested_shape(node, self);
  const auto strides = strides_for_shape(self, shape);
  if (!strides) {
    bad_input({}, "{} with strides {} cannot be viewed as {}; use reshape", to_string(self), to_string(self.strides),
              to_string(shape));
  }
  return {{self.dtype, shape, *strides}};
}

/// The last axis takes up the change of width. Whether the offset allows it is known only once storages are.
View reinterpreted(const Node& node, TensorType type) {
  if (!node.arg("size").is_none()) bad_input({}, "it takes a size or a dtype, not both");
  const int64_t from = size_of(std::exchange(type.dtype, node.arg("dtype").as<DType>()));
  const int64_t to = size_of(type.dtype);
  if (from == to) return {type};
  if (type.shape.empty() || (type.strides.back() != 1 && type.shape.back() > 1))
    bad_input({}, "a dtype of another width needs a last axis with stride 1");
  const auto rescaled = [&](int64_t count) {
    if (count * from % to != 0) bad_input({}, "the last size and the other strides must be multiples of {}", to / from);
    return count * from / to;
  };
  type.shape.back() = rescaled(type.shape.back());
  type.strides.back() = 1;
  for (size_t axis = 0; axis + 1 < type.shape.size(); ++axis)
    type.strides[axis] = type.shape[axis] == 1 ? 1 : rescaled(type.strides[axis]);
  return {type};
}

View permuted(const Node& node, const TensorType& self) {
  const std::vector<int64_t> dims = node.arg("dims").integers();
  std::vector<bool> seen(self.shape.size());
  if (dims.size() != seen.size()) bad_input({}, "{} does not list each axis of {}", to_string(dims), to_string(self));
  View view{{self.dtype, {}, {}}};
  for (int64_t dim : dims) {
    const size_t axis = wrap_axis(dim, seen.size());
    if (seen[axis]) bad_input({}, "axis {} is listed twice", dim);
    seen[axis] = true;
    append_axis(view.type, self.shape[axis], self.strides[axis]);
  }
  return view;
}

View transposed(const Node& node, TensorType type) {
  const size_t a = wrap_axis(node.arg("dim0").integer(), type.shape.size());
  const size_t b = wrap_axis(node.arg("dim1").integer(), type.shape.size());
  if (a != b) {
    std::swap(type.shape[a], type.shape[b]);
    std::swap(type.strides[a], type.strides[b]);
  }
  return {type};
}

View expanded(const Node& node, const TensorType& self) {
  const Shape asked = node.arg("size").integers();
  const auto refuse = [&] { bad_input({}, "{} cannot be expanded to {}", to_string(self), to_string(asked)); };
  if (asked.size() < self.shape.size()) refuse();
  Shape shape = asked;
  for (size_t axis = 0; axis < self.shape.size(); ++axis) {
    int64_t& size = shape[shape.size() - self.shape.size() + axis];
    if (size == -1) size = self.shape[axis];
    if (size != self.shape[axis] && self.shape[axis] != 1) refuse();
  }
  return {{self.dtype, shape, broadcast_strides(self, shape)}};
}

View narrowed(TensorType type, size_t axis, int64_t start, int64_t length) {
  type.shape[axis] = length;
  return {type, checked_mul(start, type.strides[axis])};
}

View sliced(const Node& node, const TensorType& self) {
  const size_t axis = existing_axis(node.arg("dim"), self);
  const int64_t size = self.shape[axis];
  const int64_t step = node.arg("step").integer();
  if (step <= 0) bad_input({}, "the step must be positive");
  const auto bound = [&](const Argument& given, int64_t fallback) {
    if (given.is_none()) return fallback;
    return std::clamp<int64_t>(given.integer() < 0 ? given.integer() + size : given.integer(), 0, size);
  };
  const int64_t start = bound(node.arg("start"), 0);
  View view = narrowed(self, axis, start, ceil_div(std::max(bound(node.arg("end"), size), start) - start, step));
  if (view.type.shape[axis] > 1) view.type.strides[axis] *= step;
  return view;
}

View selected(const Node& node, const TensorType& self) {
  const size_t axis = existing_axis(node.arg("dim"), self);
  const int64_t size = self.shape[axis];
  const int64_t index = node.arg("index").integer();
  if (index < -size || index >= size) bad_input({}, "index {} is out of range for an axis of size {}", index, size);
  View view = narrowed(self, axis, index < 0 ? index + size : index, 1);
  erase_axis(view.type, axis);
  return view;
}

View squeezed(const Node& node, TensorType type) {
  const Argument& dim = node.arg("dim");
  if (!dim.is_none() && dim.integers().empty()) return {type};
  const std::vector<bool> chosen = reduced_axes(node, type.shape.size());
  for (size_t axis = chosen.size(); axis-- > 0;) {
    if (chosen[axis] && type.shape[axis] == 1) erase_axis(type, axis);
  }
  return {type};
}

View unsqueezed(const Node& node, TensorType type) {
  const auto axis = static_cast<ptrdiff_t>(wrap_axis(node.arg("dim").integer(), type.shape.size() + 1));
  type.shape.insert(type.shape.begin() + axis, 1);
  type.strides.insert(type.strides.begin() + axis, 1);
  return {type};
}

std::vector<int64_t> piece_sizes(const Argument& asked, int64_t size) {
  if (asked.is<ArgumentList>()) return asked.integers();
  const int64_t piece = asked.integer();
  if (piece < 0 || (piece == 0 && size != 0)) bad_input({}, "the split size must be positive");
  if (size == 0) return {0};
  if (ceil_div(size, piece) > kMaxSplitPieces) bad_input({}, "a split may have at most {} pieces", kMaxSplitPieces);
  std::vector<int64_t> sizes(static_cast<size_t>(size / piece), piece);
  if (size % piece != 0) sizes.push_back(size % piece);
  return sizes;
}

std::vector<View> split(const Node& node, const TensorType& self) {
  const size_t axis = existing_axis(node.arg("dim"), self);
  std::vector<View> views;
  int64_t start = 0;
  for (int64_t length : piece_sizes(node.arg("split_size"), self.shape[axis])) {
    views.push_back(narrowed(self, axis, start, length));
    start = checked_add(start, length);
  }
  if (start != self.shape[axis]) bad_input({}, "the pieces add up to {}, not to {}", start, self.shape[axis]);
  return views;
}

View diagonal(const Node& node, const TensorType& self) {
  const size_t rows = existing_axis(node.arg("dim1"), self);
  const size_t columns = existing_axis(node.arg("dim2"), self);
  if (rows == columns) bad_input({}, "dim1 and dim2 must be different axes");
  const int64_t shift = std::clamp(node.arg("offset").integer(), -kMaxElements, kMaxElements);
  const int64_t first_row = std::max<int64_t>(-shift, 0);
  const int64_t first_column = std::max<int64_t>(shift, 0);
  const int64_t length =
      std::max<int64_t>(std::min(self.shape[rows] - first_row, self.shape[columns] - first_column), 0);
  View view{self, length == 0 ? 0 : (first_row * self.strides[rows]) + (first_column * self.strides[columns])};
  erase_axis(view.type, std::max(rows, columns));
  erase_axis(view.type, std::min(rows, columns));
  append_axis(view.type, length, checked_add(self.strides[rows], self.strides[columns]));
  return view;
}

View unfolded(const Node& node, TensorType type) {
  const size_t axis = wrap_axis(node.arg("dimension").integer(), type.shape.size());
  const int64_t window = node.arg("size").integer();
  const int64_t step = node.arg("step").integer();
  const int64_t size = type.shape.empty() ? 1 : type.shape[axis];
  if (window < 0 || window > size) bad_input({}, "a window of {} does not fit an axis of size {}", window, size);
  if (step <= 0) bad_input({}, "the step must be positive");
  const int64_t stride = type.shape.empty() ? 1 : type.strides[axis];
  if (!type.shape.empty()) {
    type.shape[axis] = ((size - window) / step) + 1;
    if (type.shape[axis] > 1) type.strides[axis] *= step;
  }
  append_axis(type, window, stride);
  return {type};
}

View strided(const Node& node, const TensorType& self) {
  const TensorType type{self.dtype, node.arg("size").integers(), node.arg("stride").integers()};
  const Argument& offset = node.arg("storage_offset");
  if (type.shape.size() != type.strides.size()) bad_input({}, "size and stride must have the same length");
  const auto out_of_range = [](int64_t number) { return number < 0 || number > kMaxElements; };
  if (std::ranges::any_of(type.strides, out_of_range) || (!offset.is_none() && out_of_range(offset.integer()))) {
    bad_input({}, "strides and the storage offset must be 0 to 2^38");
  }
  return {type};
}

}  // namespace

bool is_view(const Node& node, const TypeTable& types) {
  return !node.in_place && !node.callee && node.args[0].is_value() && returns_view(node, types[node.self()]);
}

Shape requested_shape(const Node& node, const TensorType& self) {
  if (node.args[1].is_none()) bad_input({}, "it needs a size or a dtype");
  const Shape asked = node.args[1].integers();
  Shape shape = asked;
  const auto inferred = std::ranges::find(shape, -1);
  if (inferred != shape.end()) *inferred = 1;
  require_valid_shape(shape);
  const int64_t count = element_count(self.shape);
  const int64_t known = element_count(shape);
  if (inferred != shape.end() && known != 0) *inferred = count / known;
  if (element_count(shape) != count || (inferred != shape.end() && known == 0)) {
    bad_input({}, "the shape {} does not fit the {} elements of {}", to_string(asked), count, to_string(self));
  }
  return shape;
}

bool returns_view(const Node& node, const TensorType& self) {
  switch (node.op) {
    case Op::Reshape: return strides_for_shape(self, requested_shape(node, self)).has_value();
    case Op::Contiguous: return is_contiguous(self.shape, self.strides);
    case Op::To: return node.arg("dtype").as<DType>() == self.dtype && !node.arg("copy").as<bool>();
    default: return node.info().family == Family::View || node.in_place;
  }
}

std::vector<View> views_of(const Node& node, const TensorType& self) {
  switch (node.op) {
    case Op::View: return {node.arg("dtype").is_none() ? reshaped(node, self) : reinterpreted(node, self)};
    case Op::Reshape: return {reshaped(node, self)};
    case Op::Permute: return {permuted(node, self)};
    case Op::Transpose: return {transposed(node, self)};
    case Op::Expand: return {expanded(node, self)};
    case Op::SliceScatter:
    case Op::Slice: return {sliced(node, self)};
    case Op::SelectScatter:
    case Op::Select: return {selected(node, self)};
    case Op::Squeeze: return {squeezed(node, self)};
    case Op::Unsqueeze: return {unsqueezed(node, self)};
    case Op::Split: return split(node, self);
    case Op::Diagonal: return {diagonal(node, self)};
    case Op::Unfold: return {unfolded(node, self)};
    case Op::AsStrided: return {strided(node, self)};
    default: return {View{self}};
  }
}

}  // namespace fuseproof
