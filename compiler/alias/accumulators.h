#pragma once

#include <set>

#include "compiler/context.h"

namespace fuseproof {

/// The carried values whose initial tensor could be a copy without anyone seeing it: the loop only reads that tensor,
/// and lets go of it after one iteration. The graph is normalised, and has no calls.
std::set<ValueId> find_accumulators(const TypedGraph& graph);

}  // namespace fuseproof
