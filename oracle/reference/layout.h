#pragma once

// Shapes and strides, derived by the oracle for itself. The statement is known to be valid.

#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof::reference {

using Tensor = TensorRef;
using Tensors = IdVector<ValueId, Tensor>;

/// The shape to which two shapes broadcast.
Shape joint_shape(Shape a, Shape b);

Shape reduced_shape(const Node& node, const Shape& from);
Shape matmul_shape(const Tensor& left, const Tensor& right);

/// The axes along which a reduction, scan, softmax or norm runs.
std::vector<bool> inner_axes(const Node& node, size_t rank);

/// Broadcasts the tensor to `shape`, with stride 0 along the axes that this adds or stretches.
Tensor stretched(const Tensor& tensor, const Shape& shape);

/// The axes of the tensor for which `mask` equals `wanted`.
Tensor only_axes(const Tensor& tensor, const std::vector<bool>& mask, bool wanted);

/// The two operands of a matmul, each stretched to the shape [batch..., rows, columns, contracted].
std::pair<Tensor, Tensor> matmul_operands(const Tensor& left, const Tensor& right);

/// The place in its storage of each element, in row-major order.
std::vector<int64_t> offsets_of(const Tensor& tensor);

}  // namespace fuseproof::reference
