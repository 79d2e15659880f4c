// A property of a program is a function that throws `Falsified` where it does not hold.

#pragma once

#include <functional>

#include "fuzz/generate/generator.h"
#include "fuzz/reduce/reduce.h"

namespace fuseproof::fuzz {

/// One valid program. While a counterexample is reduced, the program changes and the seed stays.
struct Subject {
  const Program& program;
  const Options& options;
  const std::vector<reference::Call>& expected;
  uint64_t seed;

  Signature signature() const { return expected[0].signature(); }
  /// For the property's own random decisions.
  Choices choices() const { return Choices(~seed); }
};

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

using Property = std::function<void(const Subject&)>;

/// Why the check does not pass, if it does not. An error that it did not expect counts too.
std::optional<Alarm> objection_of(const std::function<void()>& check);

/// The case, reduced, if the property does not hold for it. Throws `Discarded` if the case does not count.
std::optional<Failure> find_counterexample(const Property& property, const Case& drawn, const Setup& setup,
                                           uint64_t seed);

}  // namespace fuseproof::fuzz
