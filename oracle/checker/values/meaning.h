// What each operator gives for one element of its result, as a term. This is the oracle's own statement of it, which
// shares nothing with a compiler's lowerings. A test holds it to the reference.
//
// A value of f16 or bf16 is *held* in f32, with a note of where it must or may be rounded. Other values are held as
// they are.

#pragma once

#include <functional>

#include "oracle/checker/values/terms.h"
#include "oracle/reference/layout.h"

namespace fuseproof::checker::values {

constexpr DType held_as(DType dtype) { return is_half(dtype) ? DType::F32 : dtype; }

/// Returns the held element of an operand's storage at an index.
using OperandAt = std::function<TermId(ValueId, const Index&)>;

/// A statement, and the way to the elements of its operands.
struct Statement {
  const Node& node;
  const reference::Tensors& tensors;
  OperandAt operand;
  /// The axes of a fold with this many points are cut so. A finer cut keeps the indices of its operands affine.
  Shape cut = {};
  /// An external compiler may also skip an explicit rounding to 16 bits, multiply by a reciprocal, and multiply out a
  /// small power.
  bool is_external = false;
};

/// Returns the place in its storage of the tensor's element at a row-major position.
Index locate(Indices& indices, const reference::Tensor& tensor, const Index& position);

/// Returns the held element of the statement's result at a row-major position, or an unknown term for an operator that
/// has no meaning here. For `copy_`, the result is its destination.
TermId meaning_of(Terms& terms, const Statement& statement, const Index& position);

/// Returns the fold under the result of a reduction or a matmul, or nothing for another operator.
std::optional<TermId> fold_of(Terms& terms, const Statement& statement, const Index& position);
TermId result_of_fold(Terms& terms, const Statement& statement, TermId fold);

/// Returns the element of its first operand that an indexed statement touches at a row-major position.
TermId element_picked_by(Terms& terms, const Statement& statement, const Index& position);

/// Returns the fold of all the updates that a scatter makes to its destination's storage. Those that may collide are
/// next to each other in it.
TermId updates_of(Terms& terms, const Statement& statement);

/// Returns the held result of a pointwise operator in `dtype`. Each argument that is a tensor has its term, converted
/// to that dtype unless it is a mask.
TermId pointwise_meaning(Terms& terms, const Node& node, DType dtype, std::span<const std::optional<TermId>> tensors,
                         bool is_external);

/// Whether a negative index counts from the end. Where it is an error, either reading is right.
enum class Wraps : uint8_t { No, Yes, Either };

/// Returns an i64 term as an index below `extent`, times `stride`. An external compiler works out one that reads no
/// data.
Index picked_index(Terms& terms, TermId given, int64_t extent, Wraps wraps, bool is_external, int64_t stride = 1);

/// Returns a number of the program as it is held in `dtype`.
TermId literal_term(Terms& terms, const Argument& number, DType dtype);

}  // namespace fuseproof::checker::values
