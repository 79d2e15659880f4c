#include "compiler/fusion/running_order.h"

#include <algorithm>
#include <set>

namespace fuseproof {
namespace {

/// The segments take the places of their last statements, in their own order. A statement that needs no kernel, such as
/// a view, keeps its place unless its operand comes later or its user earlier.
class BlockOrderer {
 public:
  BlockOrderer(const Block& block, std::map<const Node*, size_t>& numbers)
      : block_(block), numbers_(numbers), ordered_{block.params, {}, block.results, block.loc} {}

  Block run(const std::vector<Segment>& segments) && {
    std::set<const Node*> in_segments;
    std::set<const Node*> places;
    for (const Segment& segment : segments) {
      in_segments.insert(segment.statements.begin(), segment.statements.end());
      places.insert(segment.statements.back());
    }
    for (const Node& node : block_.nodes) {
      for (ValueId result : node.results) undefined_[result].definition = &node;
    }
    auto next = segments.begin();
    for (const Node& node : block_.nodes) {
      if (!in_segments.contains(&node)) append_when_ready(node);
      if (!places.contains(&node)) continue;
      for (const Node* member : next->statements) append(*member, std::get_if<HostSegment>(&next->content));
      ++next;
    }
    return std::move(ordered_);
  }

 private:
  struct Undefined {
    const Node* definition = nullptr;
    std::vector<const Node*> waiting;
  };

  void append_when_ready(const Node& node) {
    const std::vector<ValueId> operands = node.operands();
    const auto missing = std::ranges::find_if(operands, [&](ValueId value) { return undefined_.contains(value); });
    if (missing == operands.end()) append(node, nullptr);
    if (missing != operands.end()) undefined_[*missing].waiting.push_back(&node);
  }

  void append(const Node& node, const HostSegment* host) {
    for (ValueId operand : node.operands()) {
      if (const auto found = undefined_.find(operand); found != undefined_.end())
        append(*found->second.definition, nullptr);
    }
    if (!numbers_.emplace(&node, numbers_.size()).second) return;
    ordered_.nodes.push_back({node.op, node.in_place, node.args, node.results, {}, node.loc, {}, node.inlined_at});
    for (size_t i = 0; host != nullptr && i < node.blocks.size(); ++i)
      ordered_.nodes.back().blocks.push_back(BlockOrderer(node.blocks[i], numbers_).run(host->blocks[i]));
    std::vector<const Node*> waiting;
    for (ValueId result : node.results)
      std::ranges::copy(undefined_.extract(result).mapped().waiting, std::back_inserter(waiting));
    for (const Node* view : waiting) append_when_ready(*view);
  }

  const Block& block_;
  std::map<const Node*, size_t>& numbers_;
  Block ordered_;
  std::map<ValueId, Undefined> undefined_;
};

}  // namespace

RunningOrder running_order(const Function& graph, const std::vector<Segment>& segments) {
  RunningOrder order{{graph.values, {}, graph.loc}, {}};
  order.function.body = BlockOrderer(graph.body, order.numbers).run(segments);
  return order;
}

}  // namespace fuseproof
