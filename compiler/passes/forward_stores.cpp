#include "compiler/passes/forward_stores.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/passes/rewriter.h"
#include "compiler/types/axes.h"

namespace fuseproof {
namespace {

/// Older stores are forgotten, which keeps the pass linear.
constexpr size_t kMaxStores = 32;

class Forwarder {
 public:
  Forwarder(TypedGraph& graph, Context& context)
      : graph_(graph), context_(context), aliases_(analyse_aliases_for_rewrites(graph)), rewriter_(graph) {}

  // A store is not followed into a block, since no kernel spans two.
  void rewrite(Block& block) {
    std::vector<Store> stores;
    rewriter_.rewrite_block(block, [&](Node& node) {
      const Effects effects = aliases_.effects_of(node);
      const std::optional<Store> store = store_of(node);
      for (Block& inner : node.blocks) rewrite(inner);
      if (node.op == Op::Copy) {
        forward(std::get<ValueId>(node.args[1].content), stores, node);
      } else if (node.info().family == Family::Pointwise && !is_view(node, graph_.types)) {
        for_each_operand(node, [&](ValueId& operand) { forward(operand, stores, node); });
      }
      std::erase_if(stores, [&](const Store& old) {
        return !can_swap({{region_of(old.target), region_of(old.source)}, {}}, effects);
      });
      if (stores.size() == kMaxStores) stores.erase(stores.begin());
      if (store) stores.push_back(*store);
      rewriter_.keep(std::move(node));
    });
  }

 private:
  struct Store {
    ValueId target;
    ValueId source;
  };

  const Region& region_of(ValueId value) const { return aliases_.regions[value].front(); }

  std::optional<Store> store_of(const Node& node) const {
    if (node.op != Op::Copy) return std::nullopt;
    const Store store{node.self(), node.args[1].value()};
    const bool is_known = aliases_.is_exact[store.target] && aliases_.is_exact[store.source];
    if (!is_known || aliases_.may_alias(store.target, store.source)) return std::nullopt;
    // What is stored as the bytes of another dtype is rounded, while a kernel may keep the source in f32.
    const Region& target = region_of(store.target);
    if (is_half(target.type.dtype) && target.type.dtype != aliases_.storages[target.storage].type.dtype)
      return std::nullopt;
    return store;
  }

  void forward(ValueId& operand, const std::vector<Store>& stores, const Node& reader) {
    if (!aliases_.is_exact[operand]) return;
    for (const Store& store : stores) {
      const Region& target = region_of(store.target);
      if (!covers(target, region_of(operand))) continue;
      ValueId source = store.source;
      int64_t offset = aliases_.locations[source].offset;
      if (rewriter_.type_of(source).dtype != target.type.dtype) {
        source = rewriter_.emit(Op::To, {{source}, {target.type.dtype}});
        offset = 0;
      }
      const TensorType spread{target.type.dtype, target.type.shape,
                              broadcast_strides(rewriter_.type_of(source), target.type.shape)};
      const std::optional<Region> part = same_part_of({{}, offset, spread}, target, region_of(operand));
      if (!part || !part->offset) continue;
      context_.made(Pass::ForwardStores, reader.loc.line, "{} is read from {}, which was copied to it",
                    rewriter_.name_of(operand), rewriter_.name_of(store.source));
      operand = rewriter_.view_at(source, offset, planted(Fault::DroppedOffset) ? 0 : *part->offset, part->type);
      return;
    }
  }

  const TypedGraph& graph_;
  Context& context_;
  AliasDb aliases_;
  Rewriter rewriter_;
};

}  // namespace

void forward_stores(TypedGraph& graph, Context& context) { Forwarder(graph, context).rewrite(graph.function.body); }

}  // namespace fuseproof
