#pragma once

#include <map>

#include "compiler/fusion/segmenter.h"
#include "compiler/plan/plan.h"

namespace fuseproof {

/// This is one memory sector, which is also more than any vector access needs.
inline constexpr int64_t kArenaAlignment = 32;

using L1Offsets = std::map<StorageId, int64_t>;

struct Assignment {
  plan::SpaceId space{};
  int64_t offset = 0;
};

struct Placement {
  IdVector<plan::SpaceId, plan::Space> spaces;
  IdVector<StorageId, Assignment> assignments;
  std::map<const Fusion*, std::vector<Assignment>> partials;  ///< Each reduction that takes two kernels has these.
  int64_t live_bytes = 0;                                     ///< The arena needs this many at once.
};

/// Gives each input and output storage a space of its own, and packs what is not in L1 into one arena. There, an
/// operand that dies in a kernel is donated to the kernel's result, provided that each thread overwrites just the
/// elements that it has read.
Placement place_storages(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                         const L1Offsets& in_l1, Context& context);

}  // namespace fuseproof
