#pragma once

#include <map>

#include "compiler/fusion/segmenter.h"
#include "compiler/plan/plan.h"

namespace fuseproof {

struct Home {
  plan::SpaceId space{};
  int64_t offset = 0;
};

struct Placement {
  IdVector<plan::SpaceId, plan::Space> spaces;
  IdVector<StorageId, Home> homes;
  std::map<const Fusion*, std::vector<Home>> partials;  ///< For each reduction that takes two kernels.
};

/// Gives each input and output storage a space of its own, and packs the rest into one arena. A kernel's result takes
/// the place of an operand that dies in it, where each thread overwrites just the elements that it has read.
Placement place_storages(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                         Context& context);

}  // namespace fuseproof
