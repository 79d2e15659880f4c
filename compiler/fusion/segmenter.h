#pragma once

#include <variant>
#include <vector>

#include "compiler/fusion/fusion.h"

namespace fuseproof {

struct Segment;

/// A statement that the host carries out: a `print`, or an `if` or `for` with each of its blocks segmented.
struct HostSegment {
  const Node* node = nullptr;
  std::vector<std::vector<Segment>> blocks;
};

struct Segment {
  std::variant<Fusion, HostSegment> content;
  std::vector<const Node*> statements;  ///< They are in the graph's order, and the segment runs at the last one.
};

/// Cuts a lowered graph into kernels, in the order in which they run.
std::vector<Segment> segment_graph(const TypedGraph& graph, const AliasDb& storages, Context& context);

}  // namespace fuseproof
