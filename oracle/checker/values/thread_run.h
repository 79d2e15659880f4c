// Runs one arbitrary thread of a kernel on terms. Its numbers and those of its block and its iterations are variables,
// so the work depends on the length of the kernel alone.

#pragma once

#include "oracle/checker/values/stores.h"

namespace fuseproof::checker::values {

/// What a kernel's read is of.
struct Operand {
  SourceId source{};
  DType dtype = DType::F32;
};

struct ThreadRun {
  std::vector<Store> stores;  ///< These are the stores to global memory.
  std::vector<AtomId> block_variables;
  std::vector<AtomId> thread_variables;
  bool uses_every_lookup = true;
};

/// The kernel must be in bounds and free of races, and each of its on-chip loads must find a store to the same buffer.
ThreadRun run_any_thread(Terms& terms, const kernel::Kernel& kernel, const std::vector<Operand>& reads);

/// A constant that its dtype cannot hold has no one meaning, and gives an unknown term.
TermId term_of(Terms& terms, const kernel::Constant& constant, DType dtype);
TermId term_of(Terms& terms, kernel::ScalarOp op, DType dtype, std::span<const TermId> operands);

}  // namespace fuseproof::checker::values
