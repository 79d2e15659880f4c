#pragma once

#include "fuzz/generate/generator.h"
#include "fuzz/harness/harness.h"

namespace fuseproof::fuzz {

struct Mean {
  double total = 0;
  int64_t count = 0;

  double value() const { return count == 0 ? 0 : total / static_cast<double>(count); }
  Mean& operator+=(const Mean& other) {
    total += other.total;
    count += other.count;
    return *this;
  }
};

struct UnknownCase {
  uint64_t seed = 0;
  std::string reason;
};

/// What a campaign counts, over one case or many.
struct Totals {
  int64_t cases = 0;
  /// Those that show something of the target: a result was compared or, if nothing is run, a plan was proved.
  int64_t checked = 0;
  std::map<std::string, int64_t> unknown_reasons;  ///< The cases that are unknown, by the gist of why.
  /// The first thousand of those, and then the first for each new reason. Progress is saved every second, so this must
  /// not grow with the campaign.
  std::vector<UnknownCase> unknown;
  /// The share of a case's output elements that are undecided, as a mean over the cases that have any such elements.
  /// The keys are "all", "exact" and "other" for the kind of data, and the names of the dtypes.
  std::map<std::string, Mean> undecided;
  std::map<std::string, int64_t> cases_by_scheduler;
  std::map<std::string, int64_t> cases_by_feature;
  std::map<std::string, int64_t> cases_by_recipe;
  std::map<std::string, int64_t> rewrites;  ///< How many each pass made.
  std::map<std::string, int64_t>
      refusals;  ///< Cases that an external compiler did not take, by the gist of its reason.

  double undecided_in(const std::string& key) const { return undecided.contains(key) ? undecided.at(key).value() : 0; }
  int64_t refused() const;
  int64_t unknown_count() const;
  Totals& operator+=(const Totals& other);
};

Totals totals_of(uint64_t seed, const Case& drawn, const Outcome& outcome, const Setup& setup);

/// What cases that are unknown for the same kind of reason have in common.
std::string gist_of_unknown(std::string_view reason);

/// What a job says of one case.
struct CaseReport {
  Totals totals;
  std::vector<Alarm> alarms;
  Script script = {};
  std::vector<uint64_t> batch = {};  ///< If it failed only beside other cases: their seeds and its own, in order.
};

/// How far a campaign has come. Cases are counted in order, so `totals.cases` says which of them are done.
struct Progress {
  std::string identity;  ///< All that decides what the cases are and what comes of them.
  double seconds = 0;
  Totals totals = {};
  std::vector<std::string> findings = {};    ///< The names of their folders.
  std::vector<std::string> unfinished = {};  ///< The names of the files of cases that had no answer at the end.
};

}  // namespace fuseproof::fuzz
