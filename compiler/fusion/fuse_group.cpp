// Starts from the element at each row-major position of the group's last result, and follows operands backwards. An
// operand is a view of a storage, so the position in that storage is an affine function of the domain, provided that
// the domain is cut finely enough. When it is not, the axis is split and the walk starts again.

#include "compiler/fusion/fuse_group.h"

#include <algorithm>

#include "compiler/fusion/compose.h"
#include "compiler/fusion/lower_pointwise.h"
#include "compiler/fusion/operand_layouts.h"
#include "compiler/fusion/self_races.h"
#include "compiler/ir/axes.h"
#include "compiler/ir/indexing.h"
#include "compiler/ir/promotion.h"

namespace fuseproof {
namespace {

using kernel::ScalarOp;

/// A value that is needed at many different indices is cheaper to store, and each read costs a kernel parameter.
constexpr size_t kMaxInstances = 192;

Combiner combiner_of(Op op) {
  switch (op) {
    case Op::Prod: return Combiner::Product;
    case Op::Amax:
    case Op::Any: return Combiner::Max;
    case Op::Amin:
    case Op::All: return Combiner::Min;
    case Op::Argmax: return Combiner::Argmax;
    case Op::Argmin: return Combiner::Argmin;
    default: return Combiner::Sum;
  }
}

std::vector<plan::Lookup> lookups_of(const Indexing& indexing) {
  std::vector<plan::Lookup> lookups;
  for (const Indexing::Lookup& lookup : indexing.lookups)
    lookups.push_back({lookup.extent, lookup.extent > 1 ? lookup.stride : 0});
  return lookups;
}

Shape as_axes(int64_t count) { return count == 1 ? Shape{} : Shape{count}; }

/// One walk over the group, with the domain as it is cut so far. Once it has failed or needs a split, the terms that
/// it returns are placeholders.
class Walk {
 public:
  Walk(const Group& group, const TypedGraph& graph, const AliasDb& storages, const Options& options, Shape domain,
       size_t reduced_axes)
      : group_(group), types_(graph.types), storages_(storages), keep_f32_(options.keep_f32), fault_(options.fault) {
    fusion_.domain = std::move(domain);
    fusion_.reduced_axes = reduced_axes;
    store_anchor(*group.stored.front());
    for (size_t i = 1; i < group.stored.size() && !stopped(); ++i) store_other(*group.stored[i]);
    // Alone, a write may read its own storage anywhere: `separate_sources` has seen that they are apart.
    const bool is_alone = group.computed.empty() && group.stored.size() == 1;
    if (!stopped() && !is_alone && races_with_itself(fusion_, fault_)) failed_ = true;
  }

  bool failed() const { return failed_; }
  const std::optional<NeedsSplit>& needed_split() const { return split_; }
  Fusion& fusion() { return fusion_; }

 private:
  bool stopped() const { return failed_ || split_; }
  Terms& terms() { return fusion_.terms; }
  TermId placeholder(DType dtype) { return terms().constant({false}, dtype); }
  TermId fail(DType dtype) {
    if (!stopped()) failed_ = true;
    return placeholder(dtype);
  }

  Affine position_in(size_t first_axis, size_t end_axis) const {
    Affine position;
    for (size_t axis = first_axis; axis < end_axis; ++axis)
      position = position * fusion_.domain[axis] + Affine::of(static_cast<VarId>(axis));
    return position;
  }
  Affine kept_position() const { return position_in(0, fusion_.kept_axes()); }
  Affine reduced_position() const { return position_in(fusion_.kept_axes(), fusion_.domain.size()); }

  Affine through(const Affine& position, const Layout& layout) {
    if (stopped()) return {};
    const auto composed = compose(position, fusion_.domain, layout.shape, layout.strides);
    if (const auto* index = std::get_if<Affine>(&composed)) return *index;
    if (const auto* split = std::get_if<NeedsSplit>(&composed)) split_ = *split;
    failed_ = !split_;
    return {};
  }

  /// Where `value` has the element that is broadcast to `position` of `shape`.
  Affine broadcast_index(ValueId value, const Affine& position, const Shape& shape) {
    return through(position, {shape, broadcast_strides(types_[value], shape)}) + storages_.locations[value].offset;
  }

  /// `term` as an operand of arithmetic in `dtype`.
  TermId converted(TermId term, DType dtype) {
    if (!keep_f32_ || !is_half(dtype)) term = terms().cast(term, dtype);
    return terms().cast(term, arithmetic_dtype(dtype));
  }

  /// An explicit cast rounds, even where intermediates stay in f32.
  TermId explicitly_cast(TermId term, DType from, DType to) { return from == to ? term : terms().cast(term, to); }

  template <class T>
  static int64_t number_in(std::vector<T>& list, const T& item) {
    const auto found = std::ranges::find(list, item);
    if (found != list.end()) return found - list.begin();
    list.push_back(item);
    return std::ssize(list) - 1;
  }
  TermId load(const Fusion::Read& read, std::vector<TermId> looked_up = {}) {
    return terms().add({.kind = Term::Kind::Load,
                        .dtype = read.dtype,
                        .integer = number_in(fusion_.reads, read),
                        .operands = std::move(looked_up)});
  }
  TermId index_term(const Affine& index) {
    return terms().add({Term::Kind::Index, DType::I64, number_in(fusion_.positions, index)});
  }

  TermId element(StorageId id, const Affine& index) {
    const Storage& storage = storages_.storages[id];
    if (stopped() || instances_.size() > kMaxInstances) return fail(storage.type.dtype);
    if (const auto known = instances_.find({id, index}); known != instances_.end()) return known->second;
    const bool is_computed = group_.computed.contains(id) || is_always_inlined(storage);
    TermId term = is_computed ? compute(*storage.producer, index) : load({id, false, storage.type.dtype, index});
    if (!keep_f32_) term = terms().cast(term, storage.type.dtype);
    instances_.emplace(std::pair(id, index), term);
    return term;
  }
  TermId element(ValueId value, const Affine& index) {
    const StorageId storage = storages_.locations[value].storage;
    const DType dtype = types_[value].dtype;
    if (dtype == storages_.storages[storage].type.dtype) return element(storage, index);
    return group_.computed.contains(storage) ? fail(dtype) : load({storage, false, dtype, index});
  }

  TermId compute(const Node& node, const Affine& position) {
    fusion_.lines.push_back(node.loc.line);
    const TensorType& type = types_[node.results[0]];
    switch (node.op) {
      case Op::Full: return terms().constant(node.arg("fill_value"), type.dtype);
      case Op::Arange: return range_element(node, position, type.dtype);
      case Op::Tensor:
        return terms().cast(
            load({storages_.locations[node.results[0]].storage, true, arithmetic_dtype(type.dtype), position}),
            type.dtype);
      case Op::To:
      case Op::Clone:
      case Op::Contiguous:
        return explicitly_cast(element(node.self(), broadcast_index(node.self(), position, type.shape)),
                               types_[node.self()].dtype,
                               fault_ == Fault::DroppedCast ? arithmetic_dtype(type.dtype) : type.dtype);
      case Op::Flip: {
        const auto [layout, shift] = flipped(node, types_[node.self()]);
        return element(node.self(), through(position, layout) + (storages_.locations[node.self()].offset + shift));
      }
      case Op::IndexSelect:
      case Op::Gather: return gather(node, position);
      case Op::Cumsum: return fail(type.dtype);  // Nothing follows a scan in its kernel.
      default: return node.info().family == Family::Pointwise ? pointwise(node, position) : reduce(node, position);
    }
  }

  /// `index_of` says where a tensor with those strides over the indexing's domain has the current point.
  template <class IndexOf>
  std::vector<TermId> coordinates(const Indexing& indexing, const IndexOf& index_of) {
    std::vector<TermId> all;
    for (const Indexing::Lookup& lookup : indexing.lookups) {
      TermId index = terms().cast(element(lookup.index, index_of(lookup.index, lookup.index_strides)), DType::I64);
      if (indexing.wraps) {
        const TermId is_negative = terms().compute(ScalarOp::Lt, {index, terms().constant({false}, DType::I64)});
        const TermId wrapped = terms().compute(ScalarOp::Add, {index, terms().constant({lookup.extent}, DType::I64)});
        index = terms().compute(ScalarOp::Select, {is_negative, wrapped, index});
      }
      all.push_back(index);
    }
    return all;
  }

  TermId gather(const Node& node, const Affine& position) {
    const Indexing indexing = indexing_of(node, types_);
    const auto index_of = [&](ValueId value, const Strides& strides) {
      return through(position, {indexing.domain, strides}) + storages_.locations[value].offset;
    };
    const StorageId storage = storages_.locations[node.self()].storage;
    const DType dtype = types_[node.self()].dtype;
    if (group_.computed.contains(storage)) return fail(dtype);
    std::vector<TermId> looked_up = coordinates(indexing, index_of);
    return load({storage, false, dtype, index_of(node.self(), indexing.strides), lookups_of(indexing), node.loc.line},
                std::move(looked_up));
  }

  TermId range_element(const Node& node, const Affine& position, DType dtype) {
    const auto [start, end, step] = range_of(node);
    const DType wide = is_float(dtype) ? DType::F64 : DType::I64;
    const TermId steps =
        terms().compute(ScalarOp::Mul, {terms().constant(step, wide), terms().cast(index_term(position), wide)});
    return terms().cast(terms().compute(ScalarOp::Add, {terms().constant(start, wide), steps}), dtype);
  }

  TermId pointwise(const Node& node, const Affine& position) {
    const DType dtype = operand_dtype(node, types_);
    std::vector<std::optional<TermId>> tensors(node.args.size());
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (!node.args[i].is_value()) continue;
      const ValueId value = node.args[i].value();
      const TermId term = element(value, broadcast_index(value, position, types_[node.results[0]].shape));
      if (node.info().params[i].kind == ParamKind::Mask) {
        tensors[i] = term;
      } else {
        // `choose` moves storages, so it must keep even the bits of a NaN.
        tensors[i] = node.op == Op::Choose ? terms().cast(term, dtype) : converted(term, dtype);
      }
    }
    return lower_pointwise(node, dtype, tensors, terms());
  }

  Affine reduced_index(const ReducedOperand& operand, const Affine& position) {
    if (fusion_.reduced_axes == 0) {
      const Shape axes = as_axes(element_count(operand.reduced.shape));
      fusion_.domain.insert(fusion_.domain.end(), axes.begin(), axes.end());
      fusion_.reduced_axes = axes.size();
    }
    const Affine row = through(position, operand.kept) + storages_.locations[operand.value].offset;
    return row + through(reduced_position(), operand.reduced);
  }

  TermId reduced_input(const ReducedOperand& operand, const Affine& position, DType dtype) {
    const TermId term = element(operand.value, reduced_index(operand, position));
    return converted(explicitly_cast(term, types_[operand.value].dtype, dtype), dtype);
  }

  TermId reduce(const Node& node, const Affine& position) {
    const DType result = types_[node.results[0]].dtype;
    if (std::exchange(has_reduction_, true) || !is_one_to_one(position, fusion_.domain, fusion_.kept_axes()))
      return fail(result);
    Fusion::Reduction reduction{combiner_of(node.op), node.op == Op::Cumsum, {}, std::nullopt, result};
    if (node.op == Op::Any || node.op == Op::All) reduction.declared_dtype = DType::Bool;
    if (node.op == Op::Argmax || node.op == Op::Argmin) reduction.declared_dtype = types_[node.self()].dtype;
    if (node.op == Op::Matmul) {
      reduction.input =
          terms().compute(ScalarOp::Mul, {reduced_input(matmul_operand(node, 0, types_), position, result),
                                          reduced_input(matmul_operand(node, 1, types_), position, result)});
    } else {
      reduction.input =
          reduced_input(along_dims(node, node.self(), types_[node.self()]), position, reduction.declared_dtype);
    }
    if (reduction.combiner >= Combiner::Argmax) reduction.position = index_term(reduced_position());
    fusion_.reduction = reduction;
    const TermId total =
        terms().add({Term::Kind::Reduced, reduction.position ? DType::I64 : terms()[reduction.input].dtype});
    return is_half(result) ? total : terms().cast(total, result);
  }

  void store(const Node& node, ValueId target, const Affine& index, TermId term, bool in_loop) {
    fusion_.lines.push_back(node.loc.line);
    fusion_.writes.push_back(
        {&node, storages_.locations[target].storage, index, terms().cast(term, types_[target].dtype), in_loop});
  }

  void store_copy(const Node& node, const Affine& position) {
    const Shape& shape = types_[node.self()].shape;
    const ValueId source = node.args[1].value();
    const Affine index = broadcast_index(node.self(), position, shape);
    store(node, node.self(), index, element(source, broadcast_index(source, position, shape)), false);
  }

  void store_scatter(const Node& node) {
    has_reduction_ = true;
    if (group_.stored.size() > 1) failed_ = true;
    const Indexing indexing = indexing_of(node, types_);
    const auto index_of = [&](ValueId value, const Strides& strides) {
      return reduced_index(divided(value, {indexing.domain, strides}, indexing.may_collide), kept_position());
    };
    const DType dtype = types_[node.self()].dtype;
    const Affine index = index_of(node.self(), indexing.strides);
    const Argument& source = indexing.source;
    TermId term = source.is_value() ? element(source.value(), index_of(source.value(), indexing.source_strides))
                                    : terms().constant(source, dtype);
    if (const Argument& alpha = node.arg("alpha"); alpha.is_number() && alpha.real() != 1)
      term =
          terms().compute(dtype == DType::Bool ? ScalarOp::And : ScalarOp::Mul, {term, terms().constant(alpha, dtype)});
    store(node, node.self(), index, term, true);
    std::vector<TermId> looked_up = coordinates(indexing, index_of);
    Fusion::Write& write = fusion_.writes.back();
    write.lookups = lookups_of(indexing);
    write.looked_up = std::move(looked_up);
    write.adds = accumulates(node);
  }

  void store_anchor(const Node& node) {
    if (node.op == Op::Copy) {
      store_copy(node, kept_position());
    } else if (node.in_place) {
      store_scatter(node);

    } else if (node.op == Op::Cumsum) {
      const TermId total = reduce(node, kept_position());
      const ReducedOperand result = along_dims(node, node.results[0], types_[node.results[0]]);
      const Affine row = through(kept_position(), result.kept);
      store(node, node.results[0], row + through(reduced_position(), result.reduced), total, true);
    } else {
      store(node, node.results[0], kept_position(), element(node.results[0], kept_position()), false);
    }
  }

  /// The planted fault: every thread that uses an element of the source also stores it.
  bool store_broadcast(const Node& copy) {
    const ValueId source = copy.args[1].value();
    const auto instance = instances_.lower_bound({storages_.locations[source].storage, Affine()});
    if (instance == instances_.end() || instance->first.first != storages_.locations[source].storage ||
        !storages_.is_whole(source) || types_[source].shape != types_[copy.self()].shape || fusion_.reduced_axes > 0) {
      return false;
    }
    store_copy(copy, instance->first.second);
    return true;
  }

  /// A value is stored where the kernel computes each of its elements exactly once.
  void store_other(const Node& node) {
    const ValueId result = node.in_place ? node.self() : node.results[0];
    const int64_t count = element_count(types_[result].shape);
    const auto covers = [&](const Affine& index, size_t axes) {
      return position_in(0, axes).highest(fusion_.domain) + 1 == count && is_one_to_one(index, fusion_.domain, axes);
    };
    if (node.in_place) {
      if (node.op == Op::Copy && covers(kept_position(), fusion_.kept_axes())) {
        store_copy(node, kept_position());
      } else if (fault_ != Fault::BroadcastUpdate || node.op != Op::Copy || !store_broadcast(node)) {
        failed_ = true;
      }
      return;
    }
    for (const auto& [key, term] : instances_) {
      if (key.first != storages_.locations[result].storage) continue;
      const bool once_per_row = covers(key.second, fusion_.kept_axes());
      if (once_per_row || covers(key.second, fusion_.domain.size())) {
        store(node, result, key.second, term, !once_per_row);
        return;
      }
    }
    // A sibling of the anchor: nothing in the kernel uses it, so it takes the anchor's own indexing.
    if (!covers(kept_position(), fusion_.kept_axes())) failed_ = true;
    store(node, result, kept_position(), element(result, kept_position()), false);
  }

  const Group& group_;
  const TypeTable& types_;
  const AliasDb& storages_;
  bool keep_f32_;
  Fault fault_;
  Fusion fusion_;
  std::map<std::pair<StorageId, Affine>, TermId> instances_;
  bool has_reduction_ = false;
  bool failed_ = false;
  std::optional<NeedsSplit> split_;
};

int64_t kept_count(const Node& anchor, const TypeTable& types) {
  if (anchor.op == Op::Cumsum) return element_count(along_dims(anchor, anchor.self(), types[anchor.self()]).kept.shape);
  if (is_scatter(anchor)) {
    const Indexing indexing = indexing_of(anchor, types);
    return element_count(divided({}, {indexing.domain, indexing.strides}, indexing.may_collide).kept.shape);
  }
  return element_count(types[anchor.op == Op::Copy ? anchor.self() : anchor.results[0]].shape);
}

}  // namespace

bool is_always_inlined(const Storage& storage) {
  return storage.producer != nullptr && storage.producer->info().family == Family::Create && !storage.is_written() &&
         !storage.is_read_as_bytes;
}

std::optional<Fusion> fuse_group(const Group& group, const TypedGraph& graph, const AliasDb& storages,
                                 const Options& options) {
  Shape domain = as_axes(kept_count(*group.stored.front(), graph.types));
  size_t reduced = 0;
  while (true) {
    Walk walk(group, graph, storages, options, domain, reduced);
    Fusion& fusion = walk.fusion();
    const std::optional<NeedsSplit>& split = walk.needed_split();
    if (!split) {
      if (walk.failed()) return std::nullopt;
      std::ranges::sort(fusion.lines);
      fusion.lines.erase(std::ranges::unique(fusion.lines).begin(), fusion.lines.end());
      return std::move(fusion);
    }
    domain = fusion.domain;
    reduced = fusion.reduced_axes + (split->axis >= fusion.kept_axes() ? 1 : 0);
    domain[split->axis] /= split->inner;
    domain.insert(domain.begin() + static_cast<ptrdiff_t>(split->axis) + 1, split->inner);
  }
}

}  // namespace fuseproof
