#pragma once

// What comes of checking one program, whichever compiler it is checked on.

#include <map>
#include <set>

#include "compiler/options.h"
#include "fuzz/system/child.h"
#include "fuzz/cases/script.h"
#include "oracle/checker/checker.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {

/// Who raised an alarm. `Compiler` is an internal or an IR verifier error, and `Backend` a failed build or driver call.
/// `Declaration` is a custom operator that breaks its own, which is no fault of the compiler.
/// `Crash` to `Protocol` are what became of the process that checked the case. `Baseline` is an outside target that,
/// with no compiler at work, differs from the reference.
enum class Oracle : uint8_t {
  Checker,
  Simulator,
  Comparison,
  Backend,
  Compiler,
  Declaration,
  Crash,
  Hang,
  Memory,
  Protocol,
  Baseline
};

inline constexpr std::array<std::string_view, 11> kOracleNames = {"checker",  "simulator",   "comparison", "backend",
                                                                  "compiler", "declaration", "crash",      "hang",
                                                                  "memory",   "protocol",    "baseline"};

constexpr std::string_view name_of(Oracle oracle) { return kOracleNames.at(index_of(oracle)); }

std::optional<Oracle> oracle_named(std::string_view name);

struct Alarm {
  Oracle oracle{};
  std::string message;
  /// What sort of thing went wrong, such as "race", without the lines, names and numbers of this case.
  std::string kind = {};
  std::string pass = {};  ///< The one that broke a rewrite, or the first wrong stage of an outside compiler.

  bool operator==(const Alarm&) const = default;
};

Alarm alarm_of(const Death& death);
Alarm alarm_of_broken_claim(const std::string& claim);

/// The message up to its first colon, without the words that vary from case to case. The names of dtypes stay.
std::string gist_of(std::string_view message);

struct Outcome {
  std::vector<Alarm> alarms;
  std::optional<std::string> unknown_because = {};
  std::array<reference::Tally, kAllDTypes.size()> tallies = {};
  std::set<std::string> schedulers = {};
  std::map<Pass, int64_t> rewrites = {};  ///< How many each pass made.
  /// The gist of why an outside compiler does not take the program. `unknown_because` has the whole of it.
  std::optional<std::string> refusal = {};
  /// If it failed beside other cases and not alone: their places, and its own, among the cases that were given.
  std::vector<size_t> batch = {};
  int64_t plans = 0;  ///< Those that fit their calls and are proved safe.
  Script script = {};

  std::string target = {};  ///< What an outside compiler's worker says of itself.

  /// These sum up the calls' `Comparison`s.
  int64_t compared_calls = 0;
  int64_t unwritten_elements = 0;
  double resolution = 0;
  int samples = 0;
  std::set<reference::Relaxation> relaxations = {};

  /// Adds what one call of that many shows.
  void record(const reference::Comparison& comparison, size_t call, size_t calls);

  /// Adds what a proof shows. Returns false if the plan is unsafe.
  bool record(const checker::Report& report);

  /// "pass", "fail" or "unknown". An alarm is real whatever else is unknown.
  std::string_view verdict() const;
  reference::Tally total() const;
};

/// "provenance (overwritten): k2 reads ..."
std::string describe(const checker::Witness& witness);

}  // namespace fuseproof::fuzz
