// A tensor as a list of axes, which is the form in which views are easiest to take.

#pragma once

#include <algorithm>

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

struct Axis {
  int64_t size;
  int64_t stride;
};
using Axes = std::vector<Axis>;

inline Axes axes_of(const Tensor& tensor) {
  Axes axes;
  for (size_t i = 0; i < tensor.type.shape.size(); ++i) axes.push_back({tensor.type.shape[i], tensor.type.strides[i]});
  return axes;
}

inline Tensor with_axes(const Tensor& base, const Axes& axes, int64_t shift = 0) {
  Tensor tensor{base.storage, base.offset + shift, {base.type.dtype, {}, {}}};
  for (const Axis& axis : axes) {
    tensor.type.shape.push_back(axis.size);
    tensor.type.strides.push_back(axis.stride);
  }
  return tensor;
}

/// A negative index counts from the end.
inline size_t position(int64_t index, size_t count) {
  return static_cast<size_t>(index >= 0 ? index : std::max<int64_t>(index + static_cast<int64_t>(count), 0));
}

}  // namespace fuseproof::reference
