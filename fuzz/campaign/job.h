#pragma once

#include <deque>

#include "fuzz/campaign/investigate.h"

namespace fuseproof::fuzz {

struct CaseResult {
  int64_t number = 0;
  Totals totals;
  std::optional<Finding> finding = {};
  /// The job was stopped before the case had an answer. The finding then only carries its text, and is none.
  bool is_unfinished = false;
};

/// How much of its work a job gives up, once the campaign has been told to stop. Each includes those before it.
enum class Haste : uint8_t { None, NoSlowReductions, NoReductions, NoChecks, NoWaiting };

/// Takes cases from their numbers to their results, one at a time, in child processes.
class Job {
 public:
  /// The settings and the precedents must outlive it.
  Job(const CampaignSettings& settings, Precedents& precedents);

  /// An external compiler is given them all at once.
  void start(std::deque<int64_t> numbers);
  /// The next result, once there is one. A target that cannot be used is thrown as "unsupported", and the job is then
  /// idle.
  std::optional<CaseResult> poll(Haste haste);

  bool is_busy() const { return process().is_busy(); }
  bool is_reducing() const { return reducer_.is_busy(); }
  /// The one to wait for.
  const Subprocess& process() const { return is_reducing() ? reducer_ : tester_; }

 private:
  void check_next();
  std::optional<CaseResult> poll_tester(Haste haste);
  std::optional<CaseResult> poll_reducer(Haste haste);
  Finding bare_finding() const;
  /// With a note, the case is saved as it is.
  void ask_reducer(std::string note);
  CaseResult finish(std::optional<Finding> finding);

  const CampaignSettings& settings_;
  Precedents& precedents_;
  Subprocess tester_;
  Subprocess reducer_;
  std::deque<int64_t> numbers_;  ///< The first is under way.
  CaseReport report_;
  std::string note_;  ///< Of the reducer's request.
  bool is_preparing_ = false;
  bool is_unfinished_ = false;
};

}  // namespace fuseproof::fuzz
