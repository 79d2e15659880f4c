// A *route* leads from the whole to the part by steps that can each be undone, so a write walks it there and back:
//
//   whole ── reshape ──► ── slice_copy ──► ── permute_copy ──► (the old part)
//     ▲                         │
//     └───── reshape ◄── slice_scatter ◄───── permute_copy ◄── the new part
//
// Axes that interleave or overlap have no route. They are read by `as_strided_copy`, and written row by row.

#include "fuzz/functional/strided.h"

#include <algorithm>

namespace fuseproof::fuzz::functional {
namespace {

struct Step {
  enum class Kind : uint8_t { Reshape, Slice, Pad, Permute };

  Kind kind;
  Shape shape;  ///< It is that of the result.
  size_t axis = 0;
  int64_t start = 0;
  int64_t stride = 1;
  Shape order = {};

  int64_t end() const { return start + ((shape[axis] - 1) * stride) + 1; }
};

class Route {
 public:
  explicit Route(Shape whole) : shape_(std::move(whole)) {}

  void reshape(const Shape& shape) {
    if (!steps_.empty() && steps_.back().kind == Step::Kind::Reshape) steps_.pop_back();
    steps_.push_back({Step::Kind::Reshape, shape_ = shape});
  }

  void slice(size_t axis, int64_t start, int64_t count, int64_t stride) {
    if (std::exchange(shape_[axis], count) != count) steps_.push_back({Step::Kind::Slice, shape_, axis, start, stride});
  }

  void lengthen_last_axis(int64_t length) {
    if (shape_.back() >= length) return;
    shape_.back() = length;
    steps_.push_back({Step::Kind::Pad, shape_, shape_.size() - 1});
  }

  /// `sources` has, for each axis of `shape` that is longer than 1, the present axis that it is.
  void arrange(const Shape& shape, std::vector<std::optional<size_t>> sources) {
    Shape order;
    for (const std::optional<size_t>& source : sources) {
      if (source) order.push_back(static_cast<int64_t>(*source));
    }
    if (!std::ranges::is_sorted(order)) {
      for (size_t axis = 0; axis < shape_.size(); ++axis) {
        if (shape_[axis] > 1) continue;
        const auto unit = std::ranges::find(sources, std::optional<size_t>());
        order.insert(order.begin() + std::min(unit - sources.begin(), std::ssize(order)), static_cast<int64_t>(axis));
        if (unit != sources.end()) *unit = axis;
      }
      Shape permuted;
      for (int64_t axis : order) permuted.push_back(shape_[static_cast<size_t>(axis)]);
      steps_.push_back({.kind = Step::Kind::Permute, .shape = shape_ = permuted, .order = order});
    }
    reshape(shape);
  }

  const Shape& shape() const { return shape_; }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  Shape shape_;
  std::vector<Step> steps_;
};

/// The axes that are longer than 1, from the largest stride down.
std::vector<size_t> moving_axes(const TensorType& type) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [&](size_t axis) { return std::pair(-type.strides[axis], axis); });
  return axes;
}

/// The view may be a slice of each of the whole's own axes, which is how a person would write it.
std::optional<Route> route_along_axes(const Shape& whole, const TensorRef& view) {
  const auto& [dtype, shape, strides] = view.type;
  const Strides units = contiguous_strides(whole);
  Route route(whole);
  std::vector<std::optional<size_t>> sources(shape.size());
  for (size_t own = 0; own < whole.size(); ++own) {
    const int64_t start = view.offset / units[own] % whole[own];
    int64_t count = 1;
    int64_t stride = 1;
    for (size_t axis : moving_axes(view.type)) {
      if (strides[axis] < units[own] || strides[axis] >= units[own] * whole[own]) continue;
      if (count > 1 || strides[axis] % units[own] != 0) return std::nullopt;
      count = shape[axis];
      stride = strides[axis] / units[own];
      sources[axis] = own;
    }
    if (start + ((count - 1) * stride) >= whole[own]) return std::nullopt;
    route.slice(own, start, count, stride);
  }
  route.arrange(shape, sources);
  return route;
}

/// Otherwise the flat whole is cut into rows of the largest stride, each of those into rows of the next, and so on.
std::optional<Route> route_through_rows(const Shape& whole, const TensorRef& view) {
  const auto& [dtype, shape, strides] = view.type;
  const std::vector<size_t> axes = moving_axes(view.type);
  int64_t reach = 0;
  for (size_t axis : axes) reach += (shape[axis] - 1) * strides[axis];
  Route route(whole);
  route.reshape({element_count(whole)});
  std::vector<std::optional<size_t>> sources(shape.size());
  int64_t offset = view.offset;
  for (size_t axis : axes) {
    const int64_t count = shape[axis];
    const int64_t stride = strides[axis];
    const size_t last = *(sources[axis] = route.shape().size() - 1);
    reach -= (count - 1) * stride;
    if (reach >= stride) return std::nullopt;
    if (reach == 0) {
      route.slice(last, offset, count, stride);
      break;
    }
    route.lengthen_last_axis(count * stride);
    const int64_t aligned = offset - ((offset % stride) + reach < stride ? offset % stride : 0);
    const int64_t start = std::min(aligned, route.shape().back() - (count * stride));
    route.slice(last, start, count * stride, 1);
    offset -= start;
    Shape rows = route.shape();
    rows.back() = count;
    rows.push_back(stride);
    route.reshape(rows);
  }
  route.arrange(shape, sources);
  return route;
}

/// The view must have elements, and no axis of stride 0.
std::optional<Route> route_to(const Shape& whole, const TensorRef& view) {
  if (std::optional<Route> route = route_along_axes(whole, view)) return route;
  if (!is_contiguous(view.type.shape, view.type.strides)) return route_through_rows(whole, view);
  Route route(whole);
  route.reshape({element_count(whole)});
  route.slice(0, view.offset, element_count(view.type.shape), 1);
  route.reshape(view.type.shape);
  return route;
}

ValueId forward(Writer& out, const Step& step, ValueId from) {
  const TensorType before = out.type(from);
  const auto after = TensorType::contiguous(before.dtype, step.shape);
  switch (step.kind) {
    case Step::Kind::Reshape: return reshaped(out, from, step.shape);
    case Step::Kind::Slice: return out(after, Op::SliceCopy, from, step.axis, step.start, step.end(), step.stride);
    case Step::Kind::Pad: return out(after, Op::Pad, from, Shape{0, step.shape.back() - before.shape.back()});
    case Step::Kind::Permute: return out(after, Op::PermuteCopy, from, step.order);
  }
  internal_error("there is no such step");
}

ValueId backward(Writer& out, const Step& step, ValueId old, ValueId part) {
  const TensorType before = out.type(old);
  switch (step.kind) {
    case Step::Kind::Reshape: return reshaped(out, part, before.shape);
    case Step::Kind::Slice:
      return out(before, Op::SliceScatter, old, part, step.axis, step.start, step.end(), step.stride);
    case Step::Kind::Pad: return out(before, Op::SliceCopy, part, step.axis, 0, before.shape.back());
    case Step::Kind::Permute: break;
  }
  Shape inverse(step.order.size());
  for (size_t i = 0; i < inverse.size(); ++i) inverse[static_cast<size_t>(step.order[i])] = static_cast<int64_t>(i);
  return out(before, Op::PermuteCopy, part, inverse);
}

TensorRef retyped(TensorRef view, DType dtype) {
  view.type.dtype = dtype;
  return view;
}

/// It has one more axis, for the bytes of an element.
TensorRef bytes_of(TensorRef view) {
  const int64_t width = size_of(std::exchange(view.type.dtype, DType::U8));
  view.offset *= width;
  for (int64_t& stride : view.type.strides) stride *= width;
  view.type.shape.push_back(width);
  view.type.strides.push_back(1);
  return view;
}

ValueId flat_bytes(Writer& out, ValueId value) {
  return reinterpreted(out, reshaped(out, value, {element_count(out.type(value).shape)}), DType::U8);
}

ValueId inserted_by_rows(Writer& out, ValueId whole, const TensorRef& view, ValueId part) {
  const size_t axis = moving_axes(view.type).front();
  TensorRef row = view;
  TensorRef of_part{0, 0, out.type(part)};
  row.type.shape[axis] = of_part.type.shape[axis] = 1;
  for (int64_t i = 0; i < view.type.shape[axis]; ++i) {
    whole = inserted(out, whole, row, extracted(out, part, of_part));
    row.offset += row.type.strides[axis];
    of_part.offset += of_part.type.strides[axis];
  }
  return whole;
}

}  // namespace

ValueId reshaped(Writer& out, ValueId value, const Shape& shape) {
  const TensorType type = out.type(value);
  return type.shape == shape ? value : out(TensorType::contiguous(type.dtype, shape), Op::ViewCopy, value, shape);
}

ValueId broadcast(Writer& out, ValueId value, const Shape& shape) {
  const TensorType type = out.type(value);
  return type.shape == shape ? value : out(TensorType::contiguous(type.dtype, shape), Op::ExpandCopy, value, shape);
}

ValueId reinterpreted(Writer& out, ValueId value, DType dtype) {
  auto [own, shape, strides] = out.type(value);
  if (own == dtype) return value;
  if (size_of(own) != size_of(dtype)) shape.back() = shape.back() * size_of(own) / size_of(dtype);
  return out(TensorType::contiguous(dtype, shape), Op::ViewCopy, value, dtype);
}

ValueId extracted(Writer& out, ValueId whole, const TensorRef& view) {
  const auto& [dtype, shape, strides] = view.type;
  const TensorType own = out.type(whole);
  if (element_count(shape) == 0)
    return own.dtype == dtype && own.shape == shape ? whole : out.filled(view.type, {false});
  if (own.dtype != dtype) {
    const ValueId bits = size_of(own.dtype) == size_of(dtype) ? extracted(out, whole, retyped(view, own.dtype))
                                                              : extracted(out, flat_bytes(out, whole), bytes_of(view));
    return reshaped(out, reinterpreted(out, bits, dtype), shape);
  }
  TensorRef distinct = view;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) distinct.type.shape[axis] = 1;
  }
  const std::optional<Route> route = route_to(own.shape, distinct);
  if (!route) return out(view.type, Op::AsStridedCopy, whole, shape, strides, view.offset);
  for (const Step& step : route->steps()) whole = forward(out, step, whole);
  return broadcast(out, whole, shape);
}

ValueId inserted(Writer& out, ValueId whole, const TensorRef& view, ValueId part) {
  const TensorType own = out.type(whole);
  if (element_count(view.type.shape) == 0) return whole;
  if (size_of(own.dtype) != size_of(view.type.dtype)) {
    const TensorRef bytes = bytes_of(view);
    part = reshaped(out, flat_bytes(out, part), bytes.type.shape);
    return reshaped(out, reinterpreted(out, inserted(out, flat_bytes(out, whole), bytes, part), own.dtype), own.shape);
  }
  part = reinterpreted(out, part, own.dtype);
  const std::optional<Route> route = route_to(own.shape, view);
  if (!route) return inserted_by_rows(out, whole, retyped(view, own.dtype), part);
  std::vector<ValueId> passed = {whole};
  for (const Step& step : route->steps()) passed.push_back(forward(out, step, passed.back()));
  for (size_t i = route->steps().size(); i-- > 0;) part = backward(out, route->steps()[i], passed[i], part);
  return part;
}

}  // namespace fuseproof::fuzz::functional
