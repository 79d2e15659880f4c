#pragma once

#include "compiler/fusion/segmenter.h"
#include "compiler/tiers/problem.h"

namespace fuseproof {

struct DescribedProblem {
  TierProblem problem;
  std::vector<StorageId> storages;     ///< Of its buffers.
  std::vector<const Fusion*> kernels;  ///< Of its ticks, or null.
};

/// The buffers are the storages that would otherwise go to the arena.
DescribedProblem describe_problem(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                                  const Context& context);

}  // namespace fuseproof
