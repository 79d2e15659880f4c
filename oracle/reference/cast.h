#pragma once

// Conversions between dtypes, on elements with their bounds.

#include "compiler/ir/argument.h"
#include "oracle/reference/element.h"

namespace fuseproof::reference {

/// Casts explicitly. A float that the integer dtype cannot hold is reported as bad input.
Element cast(const Element& element, DType from, DType to);

/// Converts an operand to the dtype that its operator computes in. Like any f16 or bf16 intermediate, it may stay in
/// f32.
Element promote(const Element& element, DType from, DType to);

/// Converts a number written in the program to an element of `dtype`.
Element literal(const Argument& number, DType dtype);

}  // namespace fuseproof::reference
