#pragma once

#include <string>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof::fuzz::protocol {

/// The graph as a tree that a worker can walk with no parser, defaults or type rules of its own. Each value has one
/// type for each call.
std::string graph_as_json(const Function& graph, const std::vector<Signature>& calls);

}  // namespace fuseproof::fuzz::protocol
