#pragma once

#include <span>

#include "compiler/tiers/problem.h"

namespace fuseproof {

// The next two, in chains.cpp, are the policies that tt-mlir had until 2026. Both leave a value with several readers in
// DRAM.

/// Runs the kernels depth first, and keeps a result in L1 if the very next kernel is its one reader.
Wish depth_first(const TierProblem& problem);

/// Makes `choose_at_join` at each kernel in turn.
Wish join_greedy(const TierProblem& problem);

struct JoinOperand {
  int64_t bytes = 0;
  int64_t peak = 0;  ///< Computing the operand from scratch takes this much L1 at once.
};

struct JoinChoice {
  std::vector<size_t> operands;  ///< These stay in L1, and are computed in this order.
  bool keeps_result = false;
  int64_t bytes = 0;  ///< All that is kept takes this many.
  int64_t peak = 0;   ///< Computing the operands takes this much L1 at once.
};

/// Chooses the subset of the operands and the result that fills L1 most, with a peak below the budget.
JoinChoice choose_at_join(std::span<const JoinOperand> operands, std::optional<int64_t> result_bytes, int64_t budget);

// search.cpp

/// Never moves more bytes than `depth_first` or `join_greedy`. Returns nothing if it finds no order in which the pinned
/// buffers fit.
std::optional<TierChoice> search_tiers(const TierProblem& problem);

// exact.cpp

/// Finds the choice that moves the fewest bytes over all orders, tiers and offsets, starting from the `best` that is
/// known. Answers "unsupported" if that is too hard.
std::optional<TierChoice> best_tiers(const TierProblem& problem, std::optional<TierChoice> best);

}  // namespace fuseproof
