#include "compiler/alias/accumulators.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"

namespace fuseproof {
namespace {

class AccumulatorFinder {
 public:
  explicit AccumulatorFinder(const TypedGraph& graph)
      : graph_(graph), aliases_(analyse_aliases(graph)), born_after_(graph.types.size()) {}

  std::set<ValueId> run() && {
    walk(graph_.function.body);
    return std::move(found_);
  }

 private:
  void walk(const Block& block) {
    for (const Node& node : block.nodes) {
      for (const Block& inner : node.blocks) walk(inner);
      for (size_t i = 0; i < node.results.size(); ++i) {
        size_t& born = born_after_[node.results[i]];
        born = is_view(node, graph_.types) ? born_after_[node.self()] : aliases_.positions.at(&node);
        if (!node.blocks.empty())
          born = std::min(born_after_[node.blocks.front().results[i]], born_after_[node.blocks.back().results[i]]);
        if (node.op == Op::For && is_accumulator(node, node.args[i + 1].value()))
          found_.insert(node.blocks[0].params[i + 1]);
      }
    }
  }

  bool is_accumulator(const Node& loop, ValueId initial) const {
    const auto is_addressed = [&](const Region& region) { return aliases_.storages[region.storage].is_addressed; };
    // In a nest the initial tensor may come from the same statement as the yielded one, but from an earlier iteration.
    const auto may_be_initial = [&](ValueId next) {
      return born_after_[next] <= aliases_.positions.at(&loop) && aliases_.may_share_storage(next, initial);
    };
    return is_contiguous(graph_.types[initial].shape, graph_.types[initial].strides) &&
           std::ranges::none_of(aliases_.regions[initial], is_addressed) &&
           std::ranges::none_of(loop.blocks[0].results, may_be_initial) &&
           can_swap({aliases_.regions[initial], {}}, aliases_.effects_of(loop));
  }

  const TypedGraph& graph_;
  AliasDb aliases_;
  /// The value's storage was allocated at this position or later, on the current iteration. It is 0 for parameters.
  IdVector<ValueId, size_t> born_after_;
  std::set<ValueId> found_;
};

}  // namespace

std::set<ValueId> find_accumulators(const TypedGraph& graph) { return AccumulatorFinder(graph).run(); }

}  // namespace fuseproof
