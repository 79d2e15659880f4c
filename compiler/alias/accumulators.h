#pragma once

#include <set>

#include "compiler/context.h"

namespace fuseproof {

/// Finds the carried values whose initial tensor can be replaced by a copy unnoticed: the loop only reads that tensor,
/// and drops it after one iteration. The graph must be normalised, and have no calls.
std::set<ValueId> find_accumulators(const TypedGraph& graph);

}  // namespace fuseproof
