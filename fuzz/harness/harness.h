#pragma once

#include <map>
#include <memory>

#include "fuzz/check/target.h"

namespace fuseproof::fuzz {

struct HarnessSettings {
  Limits limits = {};                       ///< These are for the workers of external compilers.
  std::filesystem::path cache_folder = {};  ///< Without one, kernels are not cached.
  std::filesystem::path dump_folder = {};   ///< With one, each query is written there as SMT-LIB.
};

/// Checks one program after another, and keeps the targets and solvers that they need.
class Harness {
 public:
  explicit Harness(HarnessSettings settings = {}) : settings_(std::move(settings)) {}

  /// Answers "unsupported" if this machine lacks the target.
  Outcome check(const Submission& one) { return std::move(check_together({&one, 1}).front()); }

  /// The cases must have one target, which may take them in one compilation.
  std::vector<Outcome> check_together(std::span<const Submission> cases);

  /// Readies their one target for cases that will then be checked one by one.
  void prepare(std::span<const Submission> cases) { target_for(cases.front().setup.target).prepare(cases); }

 private:
  Target& target_for(const TargetSpec& spec);

  HarnessSettings settings_;
  std::map<TargetSpec, std::unique_ptr<Target>> targets_;
  /// There is one for each choice of --always-z3 and --no-values.
  std::map<std::pair<bool, bool>, checker::Solver> solvers_;
};

/// A worker is asked without loading its compiler.
Declaration declaration_of(const TargetSpec& spec, const Limits& limits);

/// The target is started in another process to find out, since a process that forks must not have used a GPU.
std::string fingerprint_of(const TargetSpec& spec, const Limits& limits);

/// A harness times an external compiler's worker itself, so the process that it runs in must be given longer.
Seconds extra_time_for(const TargetSpec& spec, const Limits& limits, size_t cases = 1);

/// One for each usable core. Each job on a GPU holds a context, so there are few of those.
int64_t default_jobs(const TargetSpec& spec);

}  // namespace fuseproof::fuzz
