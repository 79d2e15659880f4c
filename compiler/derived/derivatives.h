#pragma once

// The derivative of each primitive operator. At a kink or a tie it is the one that PyTorch has chosen.

#include "compiler/derived/builder.h"

namespace fuseproof::derived {

/// What a statement adds to the adjoint of one of its tensors, counted as `Node::operands` does, given the adjoint of
/// its result. It may still have to be summed over broadcast axes and cast. An in-place statement is given its result.
/// An operator that has no derivative is "unsupported".
Argument derivative(Builder& b, const Node& node, size_t operand, const Argument& adjoint);

/// Whether the derivative needs more of the statement's floats than their shapes, or needs any other tensor.
bool reads_forward_values(const Node& node);

/// Undoes a broadcast.
Argument summed_to(Builder& b, const Argument& x, const Shape& shape);

/// Undoes a gather: a vector of `count` elements, in which each element of `x` is added at its position.
Argument sent_back(Builder& b, const Argument& x, const Argument& positions, int64_t count);

}  // namespace fuseproof::derived
