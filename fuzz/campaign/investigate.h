#pragma once

// What a campaign does about a failing case, in a process of its own.

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/triage.h"

namespace fuseproof::fuzz {

struct DrawnCase {
  Case drawn;
  Setup setup;
};

DrawnCase draw_case(const CampaignSettings& settings, uint64_t seed);

struct Inquiry {
  Finding finding;              ///< It has only its alarms, and a note if it is not to be reduced.
  std::vector<uint64_t> batch;  ///< If it failed only beside other cases: their seeds and its own, in order.
  std::vector<Precedent> precedents;
};

/// Gives the finding its case, and reduces that unless its note says why not.
Finding investigate(const CampaignSettings& settings, Sandbox& sandbox, const Inquiry& inquiry);

}  // namespace fuseproof::fuzz
