#pragma once

// Takes one program through every stage: reference, compiler, checker, back end and comparison.

#include <map>

#include "fuzz/builtin/backend.h"
#include "fuzz/outside/external_target.h"
#include "fuzz/cases/setup.h"
#include "oracle/checker/checker.h"

namespace fuseproof::fuzz {

Outcome check_program(const Program& program, const std::vector<reference::Call>& expected, const Options& options,
                      Stages stages, const Backend& backend, checker::Solver& solver);

/// Checks one program after another, and keeps the back ends, solvers and workers that they need.
class Harness {
 public:
  /// An empty `cache_folder` means no kernel cache. The limits are for the workers of outside compilers.
  explicit Harness(std::filesystem::path cache_folder = {}, Limits limits = {})
      : cache_folder_(std::move(cache_folder)), limits_(limits) {}

  /// Answers "unsupported" if this machine lacks the target.
  Outcome check(const Program& program, const std::vector<reference::Call>& expected, const Setup& setup);

  /// For an outside compiler, which may take them in one compilation.
  std::vector<Outcome> check_together(std::span<const OutsideCase> cases, const Setup& setup);

 private:
  checker::Solver& solver_for(const Setup& setup);

  std::filesystem::path cache_folder_;
  Limits limits_;
  std::map<OutsideSpec, Connection> connections_;
  std::map<BackendKind, Backend> backends_;
  std::map<bool, checker::Solver> solvers_;  ///< By whether they always ask Z3.
};

/// A harness times an outside compiler's worker itself, so the process that it runs in must be given longer.
Seconds extra_time_for(const Setup& setup, const Limits& limits, size_t cases = 1);

/// Runs the first call, with no check but the back end's own.
CallData run_first_call(const Program& program, const Options& options, const Backend& backend);

/// Compiles and proves every call, without making any data. The report is the worst of them.
checker::Report prove_program(const Program& program, const Options& options, checker::Solver& solver);

}  // namespace fuseproof::fuzz
