#pragma once

// The proof of a worker's plan says nothing unless the plan is of the call that was made. The rules, and what they
// leave open, are in docs/target-protocol.md.

#include <optional>
#include <string>

#include "compiler/plan/plan.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

/// Why the plan cannot be that of this call, if it cannot. `given` is the call's memory before it ran, and `expected`
/// the reference's result. The plan must have passed `plan::validate`.
std::optional<std::string> misfit_of(const plan::Plan& plan, const CallData& given, const reference::Call& expected);

}  // namespace fuseproof::fuzz
