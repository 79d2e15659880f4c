#pragma once

// The parts of a proof, in the order in which they run. Each relies on those before it.

#include "oracle/checker/proof.h"

namespace fuseproof::checker {

/// Each value lies aligned within its space, in the kind of space that its role requires, and phis join one place.
void check_placement(Proof& proof);

/// This is the part of `check_placement` for a tier whose bytes are limited.
void check_capacity(Proof& proof, Tier tier, int64_t capacity);

/// Each step that can run is safe in itself, given that its operands are intact when it starts.
void check_steps(Proof& proof, const plan::Sequence& sequence);

/// This is the part of `check_steps` for a step that has a kernel.
void check_kernel(Proof& proof, const plan::Step& step, const kernel::Kernel& kernel);

/// Steps that share loops do what they would do one after another.
void check_fusion(Proof& proof, const plan::Sequence& sequence);

/// Accesses that conflict run in the order of the program that was compiled, where the plan gives it.
void check_order(Proof& proof);

/// Operands are intact when their step starts, and results when the plan ends, on every path.
void check_dataflow(Proof& proof);

/// The steps read what the plan's graph needs, their kernels compute its values, and the results are the graph's.
void check_against_graph(Proof& proof);

}  // namespace fuseproof::checker
