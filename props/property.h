#pragma once

// Properties of generated programs. RapidCheck draws the seeds; the generator makes the programs; the reducer, which
// knows the language, shrinks a counterexample. docs/testing.md has the environment variables.

#include <functional>

#include "fuzz/library/property.h"

namespace fuseproof::test {

using fuzz::assume;
using fuzz::Discarded;
using fuzz::falsified;
using fuzz::Subject;

struct Sampling {
  double share = 1;  ///< Of the usual number of cases.
  int64_t most_statements = 16;
};

/// Fails the test with a reduced program and the command that repeats it. Returns true if a whole sample was drawn and
/// passed, so that what the property counted can be judged.
bool for_all_programs(const std::function<void(const Subject&)>& property, Sampling sampling = {});

/// For a property of something other than a program.
bool for_all_seeds(const std::function<void(uint64_t)>& property, double share = 1);

}  // namespace fuseproof::test
