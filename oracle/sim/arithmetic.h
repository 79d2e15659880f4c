#pragma once

#include <span>

#include "compiler/plan/kernel.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::sim {

using reference::Scalar;

/// One operation of the kernel IR other than a move, cast or select, on operands of `dtype`.
Scalar evaluate(kernel::ScalarOp op, DType dtype, Scalar a, Scalar b);

/// Evaluates the operation for several threads. The arrays are indexed by thread.
void evaluate(kernel::ScalarOp op, DType dtype, std::span<const uint16_t> threads, const Scalar* a, const Scalar* b,
              Scalar* results);

}  // namespace fuseproof::sim
