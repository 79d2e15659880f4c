#pragma once

#include <optional>
#include <string>

#include "compiler/plan/plan.h"

namespace fuseproof::sim {

struct Simulation {
  CallData result;
  int64_t dram_bytes = 0;  ///< This adds up the distinct bytes that each kernel read and those that it wrote.
  int64_t l1_bytes = 0;    ///< This is the same traffic for the fast tier.
};

/// Runs a plan's kernel IR at its real addresses. Whatever values come out, it stops with an execution error at the
/// first race, read of unwritten or stale bytes, access out of bounds or misaligned, or divergent barrier.
Simulation simulate(const plan::Plan& plan, CallData call);

/// The checker takes conditions as free, so its witness may lie on a path that the call's data do not take. This runs
/// the plan with its branches forced in up to 256 ways, and returns the first report.
std::optional<std::string> report_with_forced_branches(const plan::Plan& plan, const CallData& call);

}  // namespace fuseproof::sim
