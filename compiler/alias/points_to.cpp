#include "compiler/alias/points_to.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/faults/wrong_aliasing.h"
#include "compiler/ir/custom_op.h"
#include "compiler/plan/affine.h"
#include "compiler/types/views.h"

namespace fuseproof {
namespace {

class RegionFinder {
 public:
  RegionFinder(const TypedGraph& graph, AliasDb& aliases) : graph_(graph), db_(aliases) {}

  void run() {
    const Block& body = graph_.function.body;
    for (size_t i = 0; i < body.params.size(); ++i) {
      const TensorRef& input = graph_.signature.inputs[i];
      const auto storage = static_cast<StorageId>(input.storage);
      if (!db_.storages.contains(storage)) {
        const StorageType& type = graph_.signature.storages[input.storage];
        db_.storages.add({.root = body.params[i],
                          .type = TensorType::contiguous(type.dtype, {type.elements}),
                          .line = graph_.function.loc.line,
                          .is_input = true});
        wildcards_.insert(storage);
      }
      place_exactly(body.params[i], {storage, input.offset});
    }
    // Regions only grow, and only a loop's back edge can make the next walk differ.
    do {
      has_grown_ = false;
      block(body);
    } while (has_grown_ && !db_.loops.empty());
  }

 private:
  void place_exactly(ValueId value, Location location) {
    db_.is_exact[value] = true;
    db_.locations[value] = location;
    db_.regions[value] = {{location.storage, location.offset, graph_.types[value]}};
  }

  void add_region(ValueId value, StorageId storage, std::optional<int64_t> offset) {
    // An empty view could drift to a new offset on every iteration.
    if (offset && element_count(graph_.types[value].shape) == 0) offset = 0;
    Region region{storage, offset, offset ? graph_.types[value] : TensorType{}};
    if (std::ranges::count(db_.regions[value], region) > 0) return;
    db_.regions[value].push_back(std::move(region));
    has_grown_ = true;
  }

  void flow(ValueId from, ValueId to) {
    for (const Region& region : std::vector(db_.regions[from])) add_region(to, region.storage, region.offset);
  }

  StorageId storage_born_as(ValueId root, const Node& node, const Node* producer) {
    const auto [entry, is_new] = born_as_.try_emplace(root);
    if (is_new)
      entry->second = db_.storages.add({root, graph_.types[root], producer, node.loc.line, db_.positions.at(&node)});
    return entry->second;
  }

  void block(const Block& block) {
    for (const Node& node : block.nodes) {
      if (node.op == Op::If) {
        branch(node);
      } else if (node.op == Op::For) {
        loop(node);
      } else if (node.callee) {
        call(node);
      } else if (node.op == Op::Either) {
        for (const char* side : {"then", "other"}) flow(node.arg(side).value(), node.results[0]);
      } else if ((node.in_place || is_view(node, graph_.types)) && !faults::mistakes_for_a_copy(node, graph_.types)) {
        views(node);
      } else {
        for (ValueId result : node.results) place_exactly(result, {storage_born_as(result, node, &node), 0});
      }
    }
  }

  void branch(const Node& node) {
    for (const Block& arm : node.blocks) {
      block(arm);
      for (size_t i = 0; i < node.results.size(); ++i) flow(arm.results[i], node.results[i]);
    }
  }

  void loop(const Node& node) {
    const Block& body = node.blocks[0];
    const std::vector<ValueId> initial = node.operands();
    place_exactly(body.params[0], {storage_born_as(body.params[0], node, nullptr), 0});
    for (size_t i = 0; i < initial.size(); ++i) flow(initial[i], body.params[i + 1]);
    block(body);
    for (size_t i = 0; i < initial.size(); ++i) flow(body.results[i], body.params[i + 1]);
    for (size_t i = 0; i < node.results.size(); ++i)
      flow(node.args[0].integer() == 0 ? initial[i] : body.results[i], node.results[i]);
  }

  void views(const Node& node) {
    const ValueId self = node.self();
    if (db_.is_exact[self]) {
      const Location base = db_.locations[self];
      const std::vector<int64_t> offsets = view_offsets(node, graph_.types[self], base.offset);
      for (size_t i = 0; i < node.results.size(); ++i) {
        require_inside_storage(node, graph_.types[node.results[i]], {base.storage, offsets[i]});
        place_exactly(node.results[i], {base.storage, offsets[i]});
      }
      return;
    }
    const bool moves_freely = node.op == Op::AsStrided || (node.op == Op::View && !node.arg("dtype").is_none());
    for (const Region& base : db_.regions[self]) {
      const bool is_known = base.offset && !moves_freely;
      const auto offsets = is_known ? view_offsets(node, graph_.types[self], *base.offset) : std::vector<int64_t>{};
      for (size_t i = 0; i < node.results.size(); ++i)
        add_region(node.results[i], base.storage, is_known ? std::optional(offsets[i]) : std::nullopt);
    }
  }

  void require_inside_storage(const Node& node, const TensorType& type, Location location) const {
    if (element_count(type.shape) == 0) return;
    const int64_t last =
        located_at(node.loc, [&] { return Affine(location.offset, type.strides).highest(type.shape); });
    const int64_t size = db_.storages[location.storage].bytes() / size_of(type.dtype);
    if (last >= size) bad_input(node.loc, "the view reaches element {} of a storage that has {}", last, size);
  }

  /// Only the declaration counts. It says nothing of offsets, so its regions are whole storages.
  void call(const Node& node) {
    const CustomOp& op = *node.callee;
    const std::vector<ValueId> operands = node.operands();
    const bool has_schema = op.kind == AliasKind::Schema;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (op.kind != AliasKind::Conservative && !(has_schema && op.operands[i].is_wildcard)) continue;
      for (const Region& region : db_.regions[operands[i]])
        has_grown_ = wildcards_.insert(region.storage).second || has_grown_;
    }
    std::vector<ValueId> not_fresh;
    for (size_t r = 0; r < node.results.size(); ++r) {
      const ValueId result = node.results[r];
      const AliasMark& mark = op.results[r];
      const bool is_wildcard = op.kind == AliasKind::Conservative || (has_schema && mark.is_wildcard);
      const bool is_fresh = op.kind == AliasKind::Pure || (has_schema && !is_wildcard && mark.sets.empty());
      if (!is_fresh) not_fresh.push_back(result);
      // A result that is not promised to be fresh may still be, and may share that storage with the other such results.
      add_region(result, storage_born_as(is_fresh ? result : not_fresh.front(), node, &node), std::nullopt);
      if (is_fresh) continue;
      for (size_t i = 0; i < operands.size(); ++i) {
        if (has_schema && !is_wildcard && !mark.shares_a_set_with(op.operands[i])) continue;
        for (const Region& region : db_.regions[operands[i]]) add_region(result, region.storage, std::nullopt);
      }
      if (!is_wildcard) continue;
      for (StorageId storage : wildcards_) add_region(result, storage, std::nullopt);
    }
  }

  const TypedGraph& graph_;
  AliasDb& db_;
  std::map<ValueId, StorageId> born_as_;
  /// These are the inputs, and whatever a custom operator may have kept a reference to.
  std::set<StorageId> wildcards_;
  bool has_grown_ = false;
};

}  // namespace

void find_regions(const TypedGraph& graph, AliasDb& aliases) { RegionFinder(graph, aliases).run(); }

}  // namespace fuseproof
