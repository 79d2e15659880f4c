// The identities by which two scalar terms may differ and still count as equal. They are the axioms of the proof of
// values: nothing here proves them, so a test checks each row against the reference.

#pragma once

#include <optional>
#include <span>

#include "compiler/plan/kernel.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::checker::values {

using kernel::ScalarOp;
using reference::Scalar;

/// What is known of an operation of two operands. Every operation that has a row commutes.
struct Identities {
  ScalarOp op;
  /// A reduction folds with the operation, in any order and grouping, and may take this element any number of times.
  /// Outside a reduction nothing is regrouped, since floats round.
  Scalar (*neutral)(DType) = nullptr;
  /// A reduction may take any of its elements more than once.
  bool is_idempotent = false;
  /// On bools, the operation is this one.
  std::optional<ScalarOp> on_bools = {};
};

std::span<const Identities> identities();

/// Returns null if the operation has no row.
const Identities* identities_of(ScalarOp op);

/// A cast between these dtypes is the cast to the dtype that this returns, and then the cast from it.
constexpr std::optional<DType> cast_passes_through(DType from, DType to) {
  const bool is_indirect = (is_half(from) || is_half(to)) && from != DType::F32 && to != DType::F32;
  return is_indirect ? std::optional(DType::F32) : std::nullopt;
}

/// Whether a cast from `narrow` to `wide` and back changes nothing.
constexpr bool is_exact_widening(DType narrow, DType wide) {
  return (narrow == DType::Bool && is_integer(wide)) || (is_half(narrow) && wide == DType::F32) ||
         (narrow == DType::F32 && wide == DType::F64);
}

}  // namespace fuseproof::checker::values
