// PyTorch's type promotion, as the rules that the operator table names. The oracle derives it for itself, and does not
// read the `result` column of ops.def. A `dtype=` argument overrides the rule for the computed dtype.

#pragma once

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

template <DType Dtype>
DType always(const Node& /*node*/, const Tensors& /*tensors*/) {
  return Dtype;
}

/// The common dtype of the operands.
DType promoted(const Node& node, const Tensors& tensors);
/// The common dtype of the operands, or f32 if that is not a float.
DType promoted_to_float(const Node& node, const Tensors& tensors);
/// A division gives floats unless it has a rounding mode.
DType of_quotient(const Node& node, const Tensors& tensors);
/// The common dtype of a list of tensors.
DType joined(const Node& node, const Tensors& tensors);

DType of_self(const Node& node, const Tensors& tensors);
/// The first operand's dtype, or i64 if that is not a float.
DType widened(const Node& node, const Tensors& tensors);
/// A truth is a bool, except that PyTorch gives u8 for u8.
DType of_truth(const Node& node, const Tensors& tensors);

/// These rules take the dtype from the numbers that the statement is given.
DType of_data(const Node& node, const Tensors& tensors);
DType of_fill_value(const Node& node, const Tensors& tensors);
DType of_range(const Node& node, const Tensors& tensors);

/// Whether the parameter at `position` is an operand that is converted to the computed dtype.
bool is_converted(const Node& node, size_t position);

}  // namespace fuseproof::reference
