#pragma once

// Three-way judgement of an outside compiler:
//
//   baseline (eager) ── differs from the reference ──► "baseline": most likely our bug, and never held against it
//      │ agrees
//   last stage ──────── refuses ─────────────────────► counted apart
//      │ differs, or dies
//   alone, if it was in a batch ── agrees ───────────► fails, and the outcome has the batch
//      │
//   each earlier stage in turn ──────────────────────► the alarm names the first that is wrong

#include "fuzz/check/outcome.h"
#include "fuzz/outside/connection.h"

namespace fuseproof::fuzz {

struct OutsideCase {
  const Program* program;
  uint64_t spelling = 0;
  Batch batch = {};  ///< Goes with it whenever it is sent without the other cases that were given.
};

/// One outcome for each case. An error in a program is reported as bad input. The solver, if there is one, proves the
/// plans that the worker returns.
std::vector<Outcome> judge_outside(Connection& connection, std::span<const OutsideCase> cases, checker::Solver* solver);

/// A script that runs the case on the target, and needs nothing of fuseproof.
std::string script_for(const OutsideSpec& spec, const OutsideCase& program);

}  // namespace fuseproof::fuzz
