#pragma once

// What comes of checking one program, whichever compiler it is checked on.

#include <map>
#include <set>

#include "compiler/options.h"
#include "fuzz/cases/alarm.h"
#include "fuzz/cases/script.h"
#include "fuzz/system/child.h"
#include "oracle/checker/checker.h"
#include "oracle/reference/expectation.h"

namespace fuseproof::fuzz {

Alarm alarm_of(const Termination& ending);
Alarm alarm_of_broken_claim(const std::string& claim);

/// The message up to its first colon, without the words that vary from case to case. The names of dtypes stay.
std::string gist_of(std::string_view message);

struct Outcome {
  std::vector<Alarm> alarms;
  std::optional<std::string> unknown_because = {};
  std::array<reference::Tally, kAllDTypes.size()> tallies = {};
  std::set<std::string> schedulers = {};
  std::map<Pass, int64_t> rewrites = {};  ///< How many each pass made.
  /// The gist of why an external compiler does not take the program. `unknown_because` has the whole of it.
  std::optional<std::string> refusal = {};
  /// If it failed beside other cases and not alone: their places, and its own, among the cases that were given.
  std::vector<size_t> batch = {};
  int64_t plans = 0;   ///< This many fit their calls and are proved safe.
  int64_t graphs = 0;  ///< This many compiled graphs are proved to mean what the source does.
  Script script = {};

  std::string target = {};  ///< What an external compiler's worker says of itself.
  /// If a worker's screen captured the compilation, this is what came of its proof, and why if that is not `safe`.
  std::optional<Verdict> proof = {};
  std::string unproved_because = {};
  bool was_only_screened = false;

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

  Verdict verdict() const { return verdict_of(!alarms.empty(), unknown_because.has_value()); }
  reference::Tally total() const;
};

/// "provenance (overwritten): k2 reads ..."
std::string describe(const checker::Witness& witness);

}  // namespace fuseproof::fuzz
