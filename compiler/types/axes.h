#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// An axis counted from 0, where a negative one counts from the end. A 0-d tensor accepts 0 and -1.
size_t wrap_axis(int64_t axis, size_t rank);

/// For each axis of its operand, whether a reduction, scan or softmax runs along it.
std::vector<bool> reduced_axes(const Node& node, size_t rank);

Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The strides with which `type` is read as if it had the larger `shape`.
Strides broadcast_strides(const TensorType& type, const Shape& shape);

}  // namespace fuseproof
