#pragma once

#include "fuzz/campaign/campaign.h"

namespace fuseproof::fuzz {

struct CaseResult {
  int64_t number = 0;
  Totals totals;
  std::optional<Finding> finding = {};
};

/// Takes one case at a time from its number to its result, in worker processes.
class Job {
 public:
  /// The settings must outlive it.
  explicit Job(const CampaignSettings& settings);

  void start(int64_t number);
  /// The result, once there is one.
  std::optional<CaseResult> poll();

  bool is_busy() const { return worker().is_busy(); }
  bool is_reducing() const { return reducer_.is_busy(); }
  /// The one to wait for.
  const Worker& worker() const { return is_reducing() ? reducer_ : checker_; }

 private:
  Finding bare_finding() const;

  const CampaignSettings& settings_;
  Worker checker_;
  Worker reducer_;
  int64_t number_ = 0;
  CaseReport report_;
};

}  // namespace fuseproof::fuzz
