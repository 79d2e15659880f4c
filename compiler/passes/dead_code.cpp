#include "compiler/passes/dead_code.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"

namespace fuseproof {
namespace {

/// Past this many, the regions of a storage are no longer told apart.
constexpr size_t kMaxRegions = 32;

/// What the rest of the program does with one storage.
struct Future {
  std::vector<Region> read;
  std::vector<Region> overwritten;  ///< These are overwritten before any read.

  /// Returns whether the region was not known to be read.
  bool add_read(const Region& region) {
    std::erase_if(overwritten, [&](const Region& other) { return may_overlap(other, region); });
    if (std::ranges::any_of(read, [&](const Region& other) { return !other.offset || other == region; })) return false;
    read.push_back(read.size() < kMaxRegions ? region : Region{region.storage});
    return true;
  }

  void add_overwrite(const Region& region) {
    std::erase_if(read, [&](const Region& needed) { return covers(region, needed); });
    if (overwritten.size() < kMaxRegions) overwritten.push_back(region);
  }

  bool needs(const Region& region) const {
    return std::ranges::any_of(read, [&](const Region& other) { return may_overlap(other, region); }) &&
           std::ranges::none_of(overwritten, [&](const Region& other) { return covers(other, region); });
  }
};

using Futures = std::map<StorageId, Future>;

/// Where two paths meet, a read on either counts. Returns whether `into` gained one.
bool join(Futures& into, const Futures& other) {
  bool has_grown = false;
  for (const auto& [storage, future] : other) {
    for (const Region& region : future.read) has_grown = into[storage].add_read(region) || has_grown;
  }
  for (auto& [storage, future] : into) future.overwritten.clear();
  return has_grown;
}

template <class T>
void keep_only(std::vector<T>& items, size_t first, const std::vector<bool>& kept) {
  for (size_t i = kept.size(); i-- > 0;) {
    if (!kept[i]) items.erase(items.begin() + static_cast<ptrdiff_t>(first + i));
  }
}

class Liveness {
 public:
  Liveness(const TypedGraph& graph, Context& context)
      : context_(context), aliases_(analyse_aliases_for_rewrites(graph)) {
    const Block& body = graph.function.body;
    Futures futures;
    for (const auto* values : {&body.params, &body.results}) {
      for (ValueId value : *values) {
        values_.insert(value);
        for (const Region& region : aliases_.regions[value]) futures[region.storage].add_read({region.storage});
      }
    }
    mark(body, futures);
  }

  void sweep(Block& block) {
    std::vector<Node> kept;
    for (Node& node : block.nodes) {
      if (!statements_.contains(&node)) {
        context_.made(Pass::DeadCode, node.loc.line, "this {} is dead", node.name());
        continue;
      }
      for (Block& inner : node.blocks) sweep(inner);
      if (!node.blocks.empty()) drop_unused_results(node);
      kept.push_back(std::move(node));
    }
    block.nodes = std::move(kept);
  }

 private:
  bool is_carried(const Node& control, size_t i) const {
    return values_.contains(control.results[i]) ||
           (control.op == Op::For && values_.contains(control.blocks[0].params[i + 1]));
  }

  void drop_unused_results(Node& control) const {
    std::vector<bool> kept(control.results.size());
    for (size_t i = 0; i < kept.size(); ++i) kept[i] = is_carried(control, i);
    keep_only(control.results, 0, kept);
    for (Block& block : control.blocks) keep_only(block.results, 0, kept);
    if (control.op == Op::If) return;
    keep_only(control.args, 1, kept);
    keep_only(control.blocks[0].params, 1, kept);
  }

  /// Goes backwards through the block. Returns whether any of it is live.
  bool mark(const Block& block, Futures& futures) {
    bool has_live = false;
    for (const Node& node : std::views::reverse(block.nodes)) {
      bool is_live = node.inlined_at.line != 0 ||
                     std::ranges::any_of(node.results, [&](ValueId v) { return values_.contains(v); });
      is_live = node.blocks.empty() ? mark_statement(node, futures, is_live) : mark_control(node, futures, is_live);
      if (is_live) statements_.insert(&node);
      has_live = has_live || is_live;
    }
    return has_live;
  }

  bool mark_statement(const Node& node, Futures& futures, bool is_live) {
    const Effects effects = aliases_.effects_of(node);
    const auto is_needed = [&](const Region& region) { return futures[region.storage].needs(region); };
    if (!is_live && !effects.has_side_effects && std::ranges::none_of(effects.writes, is_needed)) return false;
    // A loop may carry the storage of an earlier iteration, which has the same id and is not overwritten.
    if (node.op == Op::Copy && aliases_.is_exact[node.self()] &&
        (aliases_.of(node.self()).is_input || !aliases_.of(node.self()).is_captured)) {
      const Region& target = effects.writes.front();
      const bool is_all = aliases_.is_whole(node.self()) || planted(Fault::PartialAsFull);
      futures[target.storage].add_overwrite(is_all ? Region{target.storage} : target);
    }
    for (const Region& region : effects.reads) futures[region.storage].add_read(region);
    for (ValueId operand : node.operands()) values_.insert(operand);
    for (ValueId result : node.results) {
      if (aliases_.is_exact[result] && aliases_.of(result).root == result && !aliases_.of(result).is_captured)
        futures.erase(aliases_.locations[result].storage);
    }
    return true;
  }

  /// The blocks are given only the storages that they touch, so the work does not grow with the rest of the program.
  bool mark_control(const Node& node, Futures& futures, bool is_live) {
    const Effects effects = aliases_.effects_of(node);
    Futures touched;
    for (const auto* regions : {&effects.reads, &effects.writes}) {
      for (const Region& region : *regions) touched.insert(futures.extract(region.storage));
    }
    is_live = node.op == Op::If ? mark_branch(node, touched, is_live) : mark_loop(node, touched) || is_live;
    futures.merge(touched);
    return is_live;
  }

  bool mark_yields_and(const Node& control, const Block& block, Futures& futures) {
    for (size_t i = 0; i < control.results.size(); ++i) {
      if (is_carried(control, i)) values_.insert(block.results[i]);
    }
    return mark(block, futures);
  }

  bool mark_branch(const Node& node, Futures& futures, bool is_live) {
    Futures if_not = futures;
    is_live = mark_yields_and(node, node.blocks[0], futures) || is_live;
    is_live = mark_yields_and(node, node.blocks[1], if_not) || is_live;
    join(futures, if_not);
    if (!is_live) return false;
    values_.insert(node.self());
    for (const Region& region : aliases_.regions[node.self()]) futures[region.storage].add_read(region);
    return true;
  }

  bool mark_loop(const Node& node, Futures& futures) {
    // This is kept between visits, so that an inner loop does not start over for each round of an outer one.
    Futures& at_back_edge = back_edges_[&node];
    join(at_back_edge, futures);
    bool is_live = false;
    for (bool has_grown = true; has_grown;) {
      const size_t values_before = values_.size();
      futures = at_back_edge;
      is_live = mark_yields_and(node, node.blocks[0], futures);
      has_grown = join(at_back_edge, futures) || values_.size() != values_before;
    }
    futures = at_back_edge;
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (is_carried(node, i)) values_.insert(node.args[i + 1].value());
    }
    return is_live;
  }

  Context& context_;
  AliasDb aliases_;
  std::set<ValueId> values_;
  std::set<const Node*> statements_;
  std::map<const Node*, Futures> back_edges_;
};

}  // namespace

void eliminate_dead_code(TypedGraph& graph, Context& context) { Liveness(graph, context).sweep(graph.function.body); }

}  // namespace fuseproof
