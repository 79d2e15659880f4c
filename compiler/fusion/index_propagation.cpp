#include "compiler/fusion/index_propagation.h"

#include <algorithm>
#include <utility>

#include "compiler/faults/faults.h"
#include "compiler/fusion/lower_pointwise.h"
#include "compiler/types/axes.h"
#include "compiler/types/promotion.h"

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
    case Op::Sum:
    case Op::Cumsum:
    case Op::Matmul: return Combiner::Sum;
    default: internal_error("{} has no lowering as a reduction", info_of(op).name);
  }
}

template <class T>
int64_t number_in(std::vector<T>& list, const T& item) {
  const auto found = std::ranges::find(list, item);
  if (found != list.end()) return found - list.begin();
  list.push_back(item);
  return std::ssize(list) - 1;
}

}  // namespace

std::vector<plan::Lookup> lookups_of(const Indexing& indexing) {
  std::vector<plan::Lookup> lookups;
  for (const Indexing::Lookup& lookup : indexing.lookups)
    lookups.push_back({lookup.extent, lookup.extent > 1 ? lookup.stride : 0});
  return lookups;
}

IndexPropagation::IndexPropagation(const Group& group, const TypedGraph& graph, const AliasDb& storages,
                                   const Options& options, const DomainSplit& split)
    : group_(group),
      types_(graph.types),
      storages_(storages),
      keep_f32_(options.keep_f32),
      broadcast_position_(split.broadcast_position),
      knows_row_length_(split.reduced_axes > 0) {
  fusion_.domain = split.domain;
  fusion_.reduced_axes = split.reduced_axes;
}

TermId IndexPropagation::fail(DType dtype) {
  fail();
  return terms().constant({false}, dtype);
}

void IndexPropagation::split_axis(const NeedsSplit& need) {
  DomainSplit split{fusion_.domain, fusion_.reduced_axes + (need.axis >= fusion_.kept_axes() ? 1 : 0)};
  split.domain[need.axis] /= need.inner;
  split.domain.insert(split.domain.begin() + static_cast<ptrdiff_t>(need.axis) + 1, need.inner);
  std::vector<Affine> moved;
  for (size_t axis = 0; axis < fusion_.domain.size(); ++axis)
    moved.push_back(Affine::of(static_cast<VarId>(axis < need.axis ? axis : axis + 1)));
  moved[need.axis] += Affine::of(static_cast<VarId>(need.axis), need.inner);
  if (broadcast_position_) split.broadcast_position = broadcast_position_->substitute(moved);
  better_split_ = std::move(split);
}

/// A reduction's result is needed at `position`, which ignores some axes. If those are as long as its row, they become
/// the reduced axes, and the threads that reduce a row also use the result.
void IndexPropagation::reduce_along_broadcast(const Affine& position, int64_t length) {
  if (knows_row_length_ || stopped()) return;
  DomainSplit split;
  std::vector<Affine> moved(fusion_.domain.size());
  for (const bool is_reduced : {false, true}) {
    for (size_t axis = 0; axis < moved.size(); ++axis) {
      if ((position.stride(static_cast<VarId>(axis)) == 0) != is_reduced) continue;
      moved[axis] = Affine::of(static_cast<VarId>(split.domain.size()));
      split.domain.push_back(fusion_.domain[axis]);
      split.reduced_axes += is_reduced ? 1 : 0;
    }
  }
  if (split.reduced_axes == 0 ||
      element_count({split.domain.end() - static_cast<ptrdiff_t>(split.reduced_axes), split.domain.end()}) != length)
    return;
  split.broadcast_position = kept_position().substitute(moved);
  better_split_ = std::move(split);
}

Affine IndexPropagation::through(const Affine& position, const Layout& layout) {
  if (stopped()) return {};
  const auto composed = compose(position, fusion_.domain, layout.shape, layout.strides);
  if (const auto* index = std::get_if<Affine>(&composed)) return *index;
  if (const auto* split = std::get_if<NeedsSplit>(&composed)) split_axis(*split);
  fail();
  return {};
}

Affine IndexPropagation::broadcast_index(ValueId value, const Affine& position, const Shape& shape) {
  return through(position, {shape, broadcast_strides(types_[value], shape)}) + storages_.locations[value].offset;
}

/// Converts `term` for use as an operand of arithmetic in `dtype`.
TermId IndexPropagation::converted(TermId term, DType dtype) {
  if (!keep_f32_ || !is_half(dtype)) term = terms().cast(term, dtype);
  return terms().cast(term, arithmetic_dtype(dtype));
}

/// An explicit cast rounds, even where intermediates stay in f32.
TermId IndexPropagation::explicitly_cast(TermId term, DType from, DType to) {
  return from == to ? term : terms().cast(term, to);
}

TermId IndexPropagation::load(const Fusion::Read& read, std::vector<TermId> looked_up) {
  return terms().add({.kind = Term::Kind::Load,
                      .dtype = read.dtype,
                      .integer = number_in(fusion_.reads, read),
                      .operands = std::move(looked_up)});
}
TermId IndexPropagation::index_term(const Affine& index) {
  return terms().add({Term::Kind::Index, DType::I64, number_in(fusion_.positions, index)});
}

TermId IndexPropagation::element(StorageId id, const Affine& index) {
  const Storage& storage = storages_.storages[id];
  if (stopped() || instances_.size() > kMaxInstances) return fail(storage.type.dtype);
  if (const auto known = instances_.find({id, index}); known != instances_.end()) return known->second;
  const bool is_computed = group_.computed.contains(id) || is_always_inlined(storage);
  TermId term = is_computed ? compute(*storage.producer, index) : load({id, false, storage.type.dtype, index});
  if (!keep_f32_) term = terms().cast(term, storage.type.dtype);
  instances_.emplace(std::pair(id, index), term);
  return term;
}
TermId IndexPropagation::element(ValueId value, const Affine& index) {
  const StorageId storage = storages_.locations[value].storage;
  const DType dtype = types_[value].dtype;
  if (dtype == storages_.storages[storage].type.dtype) return element(storage, index);
  return group_.computed.contains(storage) ? fail(dtype) : load({storage, false, dtype, index});
}

TermId IndexPropagation::compute(const Node& node, const Affine& position) {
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
                             planted(Fault::DroppedCast) ? arithmetic_dtype(type.dtype) : type.dtype);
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

std::vector<TermId> IndexPropagation::coordinates(const Indexing& indexing, const IndexOf& index_of) {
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

TermId IndexPropagation::gather(const Node& node, const Affine& position) {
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

TermId IndexPropagation::range_element(const Node& node, const Affine& position, DType dtype) {
  const auto [start, end, step] = range_of(node);
  const DType wide = is_float(dtype) ? DType::F64 : DType::I64;
  const TermId steps =
      terms().compute(ScalarOp::Mul, {terms().constant(step, wide), terms().cast(index_term(position), wide)});
  return terms().cast(terms().compute(ScalarOp::Add, {terms().constant(start, wide), steps}), dtype);
}

TermId IndexPropagation::pointwise(const Node& node, const Affine& position) {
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

Affine IndexPropagation::reduced_index(const ReducedOperand& operand, const Affine& position) {
  const int64_t length = element_count(operand.reduced.shape);
  if (!std::exchange(knows_row_length_, true) && length > 1) {
    fusion_.domain.push_back(length);
    fusion_.reduced_axes = 1;
  }
  if (length != fusion_.row_length()) fail();
  const Affine row = through(position, operand.kept) + storages_.locations[operand.value].offset;
  return row + through(reduced_position(), operand.reduced);
}

TermId IndexPropagation::reduced_input(const ReducedOperand& operand, const Affine& position, DType dtype) {
  const TermId term = element(operand.value, reduced_index(operand, position));
  return converted(explicitly_cast(term, types_[operand.value].dtype, dtype), dtype);
}

TermId IndexPropagation::reduce(const Node& node, const Affine& position) {
  const DType result = types_[node.results[0]].dtype;
  // A matmul needs its kernel's tiles to itself, and a scan needs its kernel's threads.
  const bool wants_kernel = node.op == Op::Matmul || node.op == Op::Cumsum;
  if (forbids_reductions_ || !reduced_.insert(&node).second || (wants_kernel && reduced_.size() > 1) ||
      (wants_kernel && broadcast_position_))
    return fail(result);
  forbids_reductions_ = wants_kernel;

  const ReducedOperand operand =
      node.op == Op::Matmul ? matmul_operand(node, 0, types_) : along_dims(node, node.self(), types_[node.self()]);
  if (!is_one_to_one(position, fusion_.domain, fusion_.kept_axes())) {
    reduce_along_broadcast(position, element_count(operand.reduced.shape));
    return fail(result);
  }

  Fusion::Reduction reduction{combiner_of(node.op), node.op == Op::Cumsum, {}, {}, result};
  if (node.op == Op::Any || node.op == Op::All) reduction.declared_dtype = DType::Bool;
  if (node.op == Op::Argmax || node.op == Op::Argmin) reduction.declared_dtype = types_[node.self()].dtype;
  TermId input = reduced_input(operand, position, reduction.declared_dtype);
  if (node.op == Op::Matmul)
    input = terms().compute(ScalarOp::Mul, {input, reduced_input(matmul_operand(node, 1, types_), position, result)});
  reduction.inputs = {input};
  if (reduction.combiner >= Combiner::Argmax) reduction.inputs.push_back(index_term(reduced_position()));
  for (TermId combined : reduction.inputs) {
    reduction.results.push_back(
        terms().add({Term::Kind::Reduced, terms()[combined].dtype, static_cast<int64_t>(terms().size())}));
  }
  fusion_.reductions.push_back(reduction);
  return is_half(result) ? reduction.results.back() : terms().cast(reduction.results.back(), result);
}

}  // namespace fuseproof
