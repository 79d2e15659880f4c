#include "oracle/checker/traces/loop_claims.h"

#include "oracle/checker/values/row_axes.h"

namespace fuseproof::checker::traces {
namespace {

using values::Index;
using values::TermId;

class Claimant {
 public:
  Claimant(values::Terms& terms, const Lowering& lowering, const LoopClaim& claim, const LoopStore& store,
           GraphTerms& graph)
      : terms_(terms),
        loop_(claim.loop),
        claim_(claim.claim),
        version_(lowering.versions[claim_.version]),
        graph_(graph),
        store_(store),
        sides_{store.point, store.value, terms.unknown("the store is not understood")} {}

  Sides sides() && {
    if (!store_.index || !loop_.dtype) return sides_;
    const Index stored = *store_.index + claim_.offset;
    if (version_.kind != StorageVersion::Kind::Written) {
      if (version_.whole && version_.home)
        fill(version_.whole->type, version_.home->strides, stored - version_.home->offset, *loop_.dtype);
    } else if (!version_.statement) {
      sides_.wanted = graph_.computed(claim_.version, Index());
    } else if (version_.statement->body.nodes[0].op == Op::Copy) {
      copy(stored, *loop_.dtype);
    } else {
      scatter(stored, *loop_.dtype);
    }
    return std::move(sides_);
  }

 private:
  void fill(const TensorType& type, const Strides& strides, const Index& stored, DType dtype) {
    const auto point = loop_.adds ? std::nullopt : point_in(terms_.indices, type.shape, strides, stored);
    if (!point) return;
    sides_.conditions.push_back({values::index_of(Affine(0, strides), *point) - stored});
    sides_.position = values::flattened(*point, type.shape);
    sides_.got = reinterpreted(terms_, sides_.got, dtype, type.dtype);
    sides_.wanted = graph_.computed(claim_.version, sides_.position);
    if (is_half(type.dtype)) sides_.wanted = terms_.may_round(sides_.wanted, type.dtype);
  }

  void copy(const Index& stored, DType dtype) {
    const auto& [storage, offset, type] = version_.operands[0];
    const values::RowAxes axes = values::RowAxes::of(terms_.indices, type.shape, {});
    const std::optional<Index> place =
        graph_.in_home(version_.first, values::locate(terms_.indices, version_.operands[0], axes.position()));
    if (!place) return;
    Strides strides(type.shape.size());
    Index rest = *place;
    for (size_t axis = 0, next = 0; axis < strides.size(); ++axis) {
      if (type.shape[axis] == 1) continue;
      strides[axis] = place->factor(axes.variables[next]);
      rest.add(axes.variables[next++], -strides[axis]);
    }
    if (rest.is_constant()) fill(type, strides, stored - rest, dtype);
  }

  void scatter(const Index& stored, DType dtype) {
    // The updates are compared in the positions of the storage, so the home must have those too.
    const TensorRef& target = version_.operands[0];
    const Index position = Index::of(terms_.indices.variable("", kMaxElements));
    const std::optional<Index> place = graph_.in_home(version_.first, position);
    if (!place || !(*place - position).is_constant()) return;
    const TermId value =
        terms_.cast(reinterpreted(terms_, sides_.got, dtype, target.type.dtype), values::held_as(target.type.dtype));
    const values::ScalarOp op = loop_.adds ? values::ScalarOp::Add : values::ScalarOp::Or;
    std::vector<values::AtomId> axes;
    for (const Index& axis : sides_.point) {
      if (!axis.is_constant()) axes.push_back(axis.parts()[0].atom);
    }
    sides_.got = terms_.update(stored - (*place - position), value);
    if (axes.empty()) axes.push_back(terms_.indices.variable("", 1));
    for (size_t axis = axes.size(); axis-- > 0;) sides_.got = terms_.fold(op, axes[axis], sides_.got);
    sides_.wanted = graph_.updates(claim_.version);
    sides_.point.clear();
  }

  values::Terms& terms_;
  const Loop& loop_;
  Loop::Claim claim_;
  const StorageVersion& version_;
  GraphTerms& graph_;
  const LoopStore& store_;
  Sides sides_;
};

}  // namespace

Sides sides_of(values::Terms& terms, const Lowering& lowering, const LoopClaim& claim, const LoopStore& store,
               GraphTerms& graph) {
  if (claim.result == nullptr) return Claimant(terms, lowering, claim, store, graph).sides();
  const auto& [version, offset, type] = *claim.result;
  return {store.point, store.value,
          graph.element(version, type.dtype, values::index_of(Affine(offset, type.strides), store.point)),
          values::flattened(store.point, type.shape)};
}

}  // namespace fuseproof::checker::traces
