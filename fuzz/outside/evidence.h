#pragma once

#include "fuzz/outside/protocol.h"

namespace fuseproof::fuzz {

/// Proves the graph and the plan that a worker has returned, for each call that they are given for, and adds what that
/// shows to the outcome. `sent` has the data of the calls.
void prove_evidence(const protocol::Evidence& evidence, const Submission& given, const protocol::Case& sent,
                    const reference::Profile& profile, checker::Solver& solver, Outcome& outcome);

}  // namespace fuseproof::fuzz
