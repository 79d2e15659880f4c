// A compiler under test. Ours (fuzz/builtin) and any worker of the target protocol (fuzz/outside) are both one.

#pragma once

#include <span>

#include "fuzz/cases/capabilities.h"
#include "fuzz/cases/setup.h"
#include "fuzz/check/outcome.h"

namespace fuseproof::fuzz {

/// The options that a running worker can change from case to case, each with the values that a campaign draws from.
using Settings = std::map<std::string, std::vector<std::string>>;

/// What a target says of itself, which decides the programs that a campaign makes for it.
struct Declaration {
  Capabilities capabilities = Capabilities();
  std::optional<Seconds> cost = {};  ///< A small case takes about this long.
  Settings settings = {};
};

/// A valid program, with the reference's result of each call.
struct Submission {
  const Program& program;
  const std::vector<reference::Call>& expected;
  const Setup& setup;
};

class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  virtual Declaration declaration() const = 0;

  /// It changes when the target does, so that a campaign does not resume with another compiler. It is empty for a
  /// target that is all in this program.
  virtual std::string fingerprint() const = 0;

  /// Whether it can check cases of that target too, though it was opened for another.
  virtual bool serves(const TargetSpec& /*other*/) const { return false; }

  /// Does at once some work that checking the cases one by one would repeat. It changes no outcome.
  virtual void prepare(std::span<const Submission> /*cases*/) {}

  /// Compiles, proves, runs and compares the cases, perhaps in one compilation, and gives an outcome for each.
  virtual std::vector<Outcome> check(std::span<const Submission> cases, checker::Solver& solver) = 0;
};

}  // namespace fuseproof::fuzz
