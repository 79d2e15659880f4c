// Starts from the element at each row-major position of the group's last result, the *anchor*, and propagates indices
// backwards. Each time that the propagation asks for another split of the domain, it starts again.

#include "compiler/fusion/fuse_group.h"

#include <algorithm>

#include "compiler/faults/wrong_kernels.h"
#include "compiler/fusion/index_propagation.h"
#include "compiler/fusion/self_races.h"

namespace fuseproof {
namespace {

int64_t kept_count(const Node& anchor, const TypeTable& types) {
  if (anchor.op == Op::Cumsum) return element_count(along_dims(anchor, anchor.self(), types[anchor.self()]).kept.shape);
  if (is_scatter(anchor)) {
    const Indexing indexing = indexing_of(anchor, types);
    return element_count(divided({}, {indexing.domain, indexing.strides}, indexing.may_collide).kept.shape);
  }
  return element_count(types[anchor.op == Op::Copy ? anchor.self() : anchor.results[0]].shape);
}

/// Adds the stores of a group to an index propagation.
class Stores {
 public:
  Stores(IndexPropagation& propagation, const TypedGraph& graph, const AliasDb& storages, const DomainSplit& split)
      : propagation_(propagation),
        fusion_(propagation.fusion()),
        types_(graph.types),
        storages_(storages),
        split_(split) {}

  void add_anchor(const Node& node) {
    if (is_scatter(node)) {
      add_scatter(node);
    } else if (node.op == Op::Cumsum) {
      const TermId total = propagation_.reduce(node, propagation_.kept_position());
      const ReducedOperand result = along_dims(node, node.results[0], types_[node.results[0]]);
      const Affine row = propagation_.through(propagation_.kept_position(), result.kept);
      add(node, row + propagation_.through(propagation_.reduced_position(), result.reduced), total, true);
    } else {
      add_at(node, split_.broadcast_position.value_or(propagation_.kept_position()),
             split_.broadcast_position.has_value());
    }
  }

  /// A value is stored where the kernel computes each of its elements exactly once.
  void add_other(const Node& node) {
    if (is_scatter(node) || fusion_.is_scatter()) {
      if (is_scatter(node) && fusion_.is_scatter() && kept_count(node, types_) == fusion_.rows()) {
        add_scatter(node);
      } else {
        propagation_.fail();
      }
      return;
    }
    const int64_t count = element_count(types_[target_of(node)].shape);
    const bool is_by_row = count == fusion_.rows();
    if (!is_by_row && count != element_count(fusion_.domain)) {
      if (const auto at = faults::broadcast_store(node, propagation_, storages_)) {
        add_at(node, *at, false);
      } else {
        propagation_.fail();
      }
      return;
    }
    for (const auto& [key, term] : propagation_.instances()) {
      if (node.in_place || key.first != storages_.locations[node.results[0]].storage ||
          !is_one_to_one(key.second, fusion_.domain, is_by_row ? fusion_.kept_axes() : fusion_.domain.size()))
        continue;
      add(node, key.second, term, !is_by_row);
      return;
    }
    // This is a sibling of the anchor. Nothing in the kernel uses it, so it takes the anchor's own indexing.
    add_at(node, is_by_row ? propagation_.kept_position() : split_.broadcast_position.value_or(whole_position()),
           !is_by_row);
  }

 private:
  static ValueId target_of(const Node& node) { return node.in_place ? node.self() : node.results[0]; }
  Affine whole_position() const { return fusion_.position_in(0, fusion_.domain.size()); }

  void add(const Node& node, const Affine& index, TermId term, bool in_loop) {
    const ValueId target = target_of(node);
    fusion_.lines.push_back(node.loc.line);
    fusion_.writes.push_back(
        {&node, storages_.locations[target].storage, index, fusion_.terms.cast(term, types_[target].dtype), in_loop});
  }

  void add_at(const Node& node, const Affine& position, bool in_loop) {
    if (!node.in_place) {
      add(node, position, propagation_.element(node.results[0], position), in_loop);
      return;
    }
    // A plan's copies run through the domain in row-major order.
    if (in_loop && position != whole_position()) propagation_.fail();
    const Shape& shape = types_[node.self()].shape;
    const ValueId source = node.args[1].value();
    const Affine index = propagation_.broadcast_index(node.self(), position, shape);
    add(node, index, propagation_.element(source, propagation_.broadcast_index(source, position, shape)), in_loop);
  }

  void add_scatter(const Node& node) {
    propagation_.forbid_reductions();
    const Indexing indexing = indexing_of(node, types_);
    const auto index_of = [&](ValueId value, const Strides& strides) {
      return propagation_.reduced_index(divided(value, {indexing.domain, strides}, indexing.may_collide),
                                        propagation_.kept_position());
    };
    Terms& terms = fusion_.terms;
    const DType dtype = types_[node.self()].dtype;
    const Affine index = index_of(node.self(), indexing.strides);
    const Argument& source = indexing.source;
    TermId term = source.is_value()
                      ? propagation_.element(source.value(), index_of(source.value(), indexing.source_strides))
                      : terms.constant(source, dtype);
    if (const Argument& alpha = node.arg("alpha"); alpha.is_number() && alpha.real() != 1) {
      term = terms.compute(dtype == DType::Bool ? kernel::ScalarOp::And : kernel::ScalarOp::Mul,
                           {term, terms.constant(alpha, dtype)});
    }
    add(node, index, term, true);
    std::vector<TermId> looked_up = propagation_.coordinates(indexing, index_of);
    Fusion::Write& write = fusion_.writes.back();
    write.lookups = lookups_of(indexing);
    write.looked_up = std::move(looked_up);
    write.adds = accumulates(node);
  }

  IndexPropagation& propagation_;
  Fusion& fusion_;
  const TypeTable& types_;
  const AliasDb& storages_;
  const DomainSplit& split_;
};

}  // namespace

bool is_always_inlined(const Storage& storage) {
  return storage.producer != nullptr && storage.producer->info().family == Family::Create && !storage.is_written() &&
         !storage.is_read_as_bytes;
}

std::optional<Fusion> fuse_group(const Group& group, const TypedGraph& graph, const AliasDb& storages,
                                 const Options& options) {
  for (DomainSplit split{as_axes(kept_count(*group.stored.front(), graph.types))};;) {
    IndexPropagation propagation(group, graph, storages, options, split);
    Stores stores(propagation, graph, storages, split);
    stores.add_anchor(*group.stored.front());
    for (size_t i = 1; i < group.stored.size() && !propagation.stopped(); ++i) stores.add_other(*group.stored[i]);
    if (const std::optional<DomainSplit>& better = propagation.better_split()) {
      split = *better;
      continue;
    }
    Fusion& fusion = propagation.fusion();
    // A write that is alone in its kernel may read its own storage anywhere, because `separate_sources` has made sure
    // that its source and destination do not overlap.
    const bool is_alone = group.computed.empty() && group.stored.size() == 1;
    if (propagation.failed() || (!is_alone && races_with_itself(fusion))) return std::nullopt;
    std::ranges::sort(fusion.lines);
    fusion.lines.erase(std::ranges::unique(fusion.lines).begin(), fusion.lines.end());
    return std::move(fusion);
  }
}

}  // namespace fuseproof
