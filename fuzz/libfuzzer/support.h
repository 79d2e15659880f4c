#pragma once

// What the libFuzzer targets share. Each reports a finding by aborting, so that the engine saves the input.

#include "fuzz/harness/harness.h"

namespace fuseproof::fuzz {

/// Prints why, and the text that it is about, and aborts.
[[noreturn]] void report_finding(const std::string& why, const std::string& text);

/// Compiles, proves, runs and compares. $FUSEPROOF_FLAGS may add flags of `check`, such as a fault to plant.
void require_no_alarm(const std::string& text, const Program& program, const std::vector<reference::Call>& expected,
                      const Options& options);

/// The plan's JSON must read back as the same plan.
void require_round_trip(const plan::Plan& plan);

/// Gives a hard query up early, for the targets to which any verdict will do.
checker::Solver& hasty_solver();

/// Runs `action`, and returns false if it refuses its input in the way that a user would be told of.
bool is_accepted(const std::function<void()>& action);

}  // namespace fuseproof::fuzz
