#pragma once

#include "compiler/fusion/segmenter.h"
#include "compiler/tiers/problem.h"

namespace fuseproof {

struct DescribedProblem {
  TierProblem problem;
  std::vector<StorageId> storages;     ///< Each buffer of the problem stands for one of these.
  std::vector<const Fusion*> kernels;  ///< Each tick of the problem has one, which may be null.
};

/// The buffers are the storages that would otherwise go to the arena.
DescribedProblem describe_problem(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                                  const Context& context);

}  // namespace fuseproof
