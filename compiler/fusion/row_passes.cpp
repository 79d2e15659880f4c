#include "compiler/fusion/row_passes.h"

#include <algorithm>
#include <set>

namespace fuseproof {
namespace {

using kernel::ScalarOp;

AxisSet axes_of(const Affine& index) {
  AxisSet axes = 0;
  for (VarId axis : index.variables()) axes |= AxisSet{1} << index_of(axis);
  return axes;
}

bool is_costly(ScalarOp op) {
  using enum ScalarOp;
  return std::ranges::count(std::array{Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tanh, Erf, Div, FloorDiv, Remainder, Pow}, op) >
         0;
}

/// The first pass in which each term can be computed.
IdVector<TermId, size_t> earliest_passes(const Fusion& fusion) {
  IdVector<TermId, size_t> earliest(fusion.terms.size());
  auto reduction = fusion.reductions.begin();
  for (TermId id : earliest.ids()) {
    for (TermId operand : fusion.terms[id].operands) earliest[id] = std::max(earliest[id], earliest[operand]);
    if (fusion.terms[id].kind != Term::Kind::Reduced) continue;
    earliest[id] = earliest[reduction->inputs[0]] + 1;
    if (id == reduction->results.back()) ++reduction;
  }
  return earliest;
}

class SaveFinder {
 public:
  SaveFinder(const Fusion& fusion, Saving saving, std::vector<RowPass>& passes)
      : fusion_(fusion), saving_(saving), passes_(passes), axes_(axes_of_terms(fusion)), is_data_(axes_.size()) {
    const AxisSet kept = kept_axes_of(fusion);
    for (TermId id : axes_.ids()) {
      const Term& term = fusion.terms[id];
      // An operand that every row loads, such as a weight, is in the cache anyway.
      const bool is_own_load = term.kind == Term::Kind::Load && (kept == 0 || (axes_[id] & kept) != 0);
      is_data_[id] = (axes_[id] & ~kept) != 0 &&
                     (is_own_load || std::ranges::any_of(term.operands, [&](TermId t) { return is_data_[t]; }));
    }
  }

  void need(TermId id, size_t pass) {
    if (!seen_.emplace(id, pass).second) return;
    if ((axes_[id] & ~kept_axes_of(fusion_)) == 0) {
      passes_[pass].row_terms.push_back(id);
      return;
    }
    const size_t first_pass = seen_.lower_bound({id, 0})->second;
    if (first_pass < pass && is_worth_saving(id)) {
      std::vector<TermId>& saved = passes_[first_pass].saved;
      if (std::ranges::count(saved, id) == 0) saved.push_back(id);
      return;
    }
    for (TermId operand : fusion_.terms[id].operands) need(operand, pass);
  }

 private:
  bool is_worth_saving(TermId id) const {
    const Term& term = fusion_.terms[id];
    if (!is_data_[id] || term.kind == Term::Kind::Load) return is_data_[id];
    std::set<TermId> sources;
    for (TermId operand : term.operands) {
      if (is_data_[operand]) sources.insert(operand);
    }
    return saving_ == Saving::Costly && (is_costly(term.op) || sources.size() > 1 ||
                                         size_of(term.dtype) < size_of(fusion_.terms[*sources.begin()].dtype));
  }

  const Fusion& fusion_;
  Saving saving_;
  std::vector<RowPass>& passes_;
  IdVector<TermId, AxisSet> axes_;
  IdVector<TermId, bool> is_data_;  ///< Such a term changes along a row, and depends on a load that is the row's own.
  std::set<std::pair<TermId, size_t>> seen_;  ///< Each term is paired with the pass that needs it.
};

}  // namespace

AxisSet kept_axes_of(const Fusion& fusion) { return (AxisSet{1} << fusion.kept_axes()) - 1; }

IdVector<TermId, AxisSet> axes_of_terms(const Fusion& fusion) {
  IdVector<TermId, AxisSet> axes(fusion.terms.size());
  for (TermId id : axes.ids()) {
    const Term& term = fusion.terms[id];
    const auto number = static_cast<size_t>(term.integer);
    if (term.kind == Term::Kind::Load) axes[id] = axes_of(fusion.reads[number].index);
    if (term.kind == Term::Kind::Index) axes[id] = axes_of(fusion.positions[number]);
    if (term.kind == Term::Kind::Reduced) axes[id] = kept_axes_of(fusion);
    for (TermId operand : term.operands) axes[id] |= axes[operand];
  }
  return axes;
}

std::vector<RowPass> passes_over_rows(const Fusion& fusion, Saving saving) {
  const IdVector<TermId, size_t> earliest = earliest_passes(fusion);
  std::vector<RowPass> passes;
  const auto pass_for = [&](TermId term) -> RowPass& {
    passes.resize(std::max(passes.size(), earliest[term] + 1));
    return passes[earliest[term]];
  };
  for (size_t i = 0; i < fusion.reductions.size(); ++i)
    pass_for(fusion.reductions[i].inputs[0]).reductions.push_back(i);
  for (size_t i = 0; i < fusion.writes.size(); ++i) {
    if (fusion.writes[i].in_reduction_loop) pass_for(fusion.writes[i].value).writes.push_back(i);
  }

  SaveFinder finder(fusion, saving, passes);
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    for (size_t i : passes[pass].reductions) {
      for (TermId input : fusion.reductions[i].inputs) finder.need(input, pass);
    }
    for (size_t i : passes[pass].writes) finder.need(fusion.writes[i].value, pass);
  }
  return passes;
}

}  // namespace fuseproof
