#pragma once

#include "compiler/fusion/segmenter.h"
#include "compiler/memory/placement.h"

namespace fuseproof {

/// Reorders the kernels as the policy says, and returns what it puts in L1. A pin that cannot hold is bad input.
L1Offsets assign_tiers(const Function& graph, std::vector<Segment>& segments, const AliasDb& storages,
                       Context& context);

}  // namespace fuseproof
