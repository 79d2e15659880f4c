#pragma once

#include <set>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof::fuzz::functional {

/// The branches and loops, each with a position among the tensors that it passes on, where a copy would not do. A later
/// write might show which storage that tensor is in, and so might a view that addresses the storage. The graph has no
/// calls.
std::set<std::pair<const Node*, size_t>> observed_references(const Function& graph, const Signature& signature);

}  // namespace fuseproof::fuzz::functional
