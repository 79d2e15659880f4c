#pragma once

#include <map>

#include "compiler/fusion/segmenter.h"

namespace fuseproof {

/// The graph with each statement where its segment runs. Fusion moves statements, and this is what lets the checker
/// prove the moves.
struct RunningOrder {
  Function function;
  std::map<const Node*, size_t> numbers;  ///< This gives each statement of the original its place in the new text.
};

RunningOrder running_order(const Function& graph, const std::vector<Segment>& segments);

}  // namespace fuseproof
