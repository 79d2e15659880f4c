#pragma once

#include <deque>

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/triage.h"

namespace fuseproof::fuzz {

struct CaseResult {
  int64_t number = 0;
  Totals totals;
  std::optional<Finding> finding = {};
};

/// Takes cases from their numbers to their results, one at a time, in worker processes.
class Job {
 public:
  /// The settings and the triage must outlive it.
  Job(const CampaignSettings& settings, Triage& triage);

  /// An outside compiler is given them all at once.
  void start(std::deque<int64_t> numbers);
  /// The next result, once there is one.
  std::optional<CaseResult> poll();

  bool is_busy() const { return worker().is_busy(); }
  bool is_reducing() const { return reducer_.is_busy(); }
  /// The one to wait for.
  const Worker& worker() const { return is_reducing() ? reducer_ : checker_; }

 private:
  void check_next();
  Finding bare_finding() const;
  CaseResult finish(std::optional<Finding> finding);

  const CampaignSettings& settings_;
  Triage& triage_;
  Worker checker_;
  Worker reducer_;
  std::deque<int64_t> numbers_;  ///< The first is under way.
  CaseReport report_;
};

}  // namespace fuseproof::fuzz
