// Values: each element that a kernel stores is the term that the graph gives for it.
//
//   graph ── meaning.h, goals.h ──► what each element must be ──┐
//                                                               ├── match.h ── folds.h ── tiling.h
//   kernel ── thread_run.h ───────► what any thread stores ─────┘
//
// The graph's term is in the elements of the values that the step loads, which may hold anything. It is exact, but for
// what the numerics profile leaves open: the order of a reduction, whose total may also be kept wider, and the rounding
// of a 16-bit intermediate. The kernel's term must be one of those choices, up to the table of identities.h. All NaNs
// count as one. A reduction in two steps is right if the first leaves parts that make up each row, and the second folds
// them.
//
// Terms that differ may still be equal. So a kernel is `unsafe` only with data on which it stores a number outside the
// reference's bound (counterexample.h). Without such data, a small kernel is compared element by element
// (every_thread.h), and any other is `unknown`.

#pragma once

#include "oracle/checker/graph_facts.h"
#include "oracle/checker/proof.h"

namespace fuseproof::checker::values {

/// Takes one step, or the two of a reduction. Their other obligations must be proved, and they must match the graph.
void check_values(Proof& proof, const GraphFacts& facts, const std::vector<const plan::Step*>& steps);

/// The constant that holds the numbers of a `tensor(...)` statement holds just those.
void check_literals(const plan::Plan& plan, const GraphFacts& facts);

}  // namespace fuseproof::checker::values
