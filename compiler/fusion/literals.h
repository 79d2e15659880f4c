#pragma once

// The numbers written in a program, as kernels hold them. Type inference has checked that they fit.

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof {

/// `dtype` must be f32 or f64.
double literal_real(const Argument& number, DType dtype);

int64_t literal_integer(const Argument& number, DType dtype);

/// The data of a `tensor(...)` statement as it lies in memory. `dtype` is not f16 or bf16.
Bytes literal_bytes(const Node& tensor, DType dtype);

}  // namespace fuseproof
