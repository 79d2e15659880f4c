#pragma once

// Properties of generated programs. RapidCheck draws the seeds; the generator makes the programs; the reducer, which
// knows the language, shrinks a counterexample. docs/testing.md has the environment variables.

#include <functional>

#include "fuzz/generate/generator.h"

namespace fuseproof::test {

/// One valid program. While a counterexample is reduced, the program changes and the seed stays.
struct Subject {
  const Program& program;
  const Options& options;
  const std::vector<reference::Call>& expected;
  uint64_t seed;

  Signature signature() const { return expected[0].signature(); }
  /// For the property's own random decisions.
  fuzz::Choices choices() const { return fuzz::Choices(~seed); }
};

struct Sampling {
  double share = 1;  ///< Of the usual number of cases.
  int64_t most_statements = 16;
};

/// Fails the test with a reduced program and the command that repeats it. Returns true if a whole sample was drawn and
/// passed, so that what the property counted can be judged.
bool for_all_programs(const std::function<void(const Subject&)>& property, Sampling sampling = {});

/// For a property of something other than a program.
bool for_all_seeds(const std::function<void(uint64_t)>& property, double share = 1);

struct Falsified {
  std::string why;
};

struct Discarded {};

template <class... Args>
[[noreturn]] void falsified(fmt::format_string<Args...> format, Args&&... args) {
  throw Falsified{fmt::format(format, std::forward<Args>(args)...)};
}

/// The case does not count unless this holds.
inline void assume(bool condition) {
  if (!condition) throw Discarded{};
}

}  // namespace fuseproof::test
