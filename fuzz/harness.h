#pragma once

// Takes one program through every stage: reference, compiler, checker, back end and comparison.

#include <map>
#include <set>

#include "fuzz/backend.h"
#include "fuzz/setup.h"
#include "oracle/checker/checker.h"
#include "oracle/reference/compare.h"

namespace fuseproof::fuzz {

/// Who raised an alarm. `Compiler` is an internal or an IR verifier error, and `Backend` a failed build or driver call.
/// `Declaration` is a custom operator that breaks its own, which is no fault of the compiler.
/// The last three are what became of the process that checked the case.
enum class Oracle : uint8_t { Checker, Simulator, Comparison, Backend, Compiler, Declaration, Crash, Hang, Memory };

inline constexpr std::array<std::string_view, 9> kOracleNames = {
    "checker", "simulator", "comparison", "backend", "compiler", "declaration", "crash", "hang", "memory"};

constexpr std::string_view name_of(Oracle oracle) { return kOracleNames.at(index_of(oracle)); }

std::optional<Oracle> oracle_named(std::string_view name);

struct Alarm {
  Oracle oracle{};
  std::string message;
  /// What sort of thing went wrong, such as "race", without the lines, names and numbers of this case.
  std::string kind = {};
  std::string pass = {};  ///< The one that broke a rewrite, where the proof names it.

  bool operator==(const Alarm&) const = default;
};

struct Outcome {
  std::vector<Alarm> alarms;
  std::optional<std::string> unknown_because = {};
  std::array<reference::Tally, kAllDTypes.size()> tallies = {};
  std::set<std::string> schedulers = {};
  std::map<Pass, int64_t> rewrites = {};  ///< How many each pass made.

  /// "pass", "fail" or "unknown". An alarm is real whatever else is unknown.
  std::string_view verdict() const;
  reference::Tally total() const;
};

/// The reference's result of each call. An error in the program is reported as bad input.
std::vector<reference::Call> expected_results(const Program& program);

Outcome check_program(const Program& program, const std::vector<reference::Call>& expected, const Options& options,
                      Stages stages, const Backend& backend, checker::Solver& solver);

/// Checks one program after another, and keeps the back ends and solvers that they need.
class Harness {
 public:
  /// An empty `cache_folder` means no kernel cache.
  explicit Harness(std::filesystem::path cache_folder = {}) : cache_folder_(std::move(cache_folder)) {}

  /// Answers "unsupported" if this machine lacks the target.
  Outcome check(const Program& program, const std::vector<reference::Call>& expected, const Setup& setup);

 private:
  std::filesystem::path cache_folder_;
  std::map<BackendKind, Backend> backends_;
  std::map<bool, checker::Solver> solvers_;  ///< By whether they always ask Z3.
};

/// Runs the first call, with no check but the back end's own.
CallData run_first_call(const Program& program, const Options& options, const Backend& backend);

/// Compiles and proves every call, without making any data. The report is the worst of them.
checker::Report prove_program(const Program& program, const Options& options, checker::Solver& solver);

/// "provenance (overwritten): k2 reads ..."
std::string describe(const checker::Witness& witness);

}  // namespace fuseproof::fuzz
