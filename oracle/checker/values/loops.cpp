#include "oracle/checker/values/loops.h"

#include "oracle/checker/values/accumulation.h"

namespace fuseproof::checker::values {
namespace {

class LoopCloser {
 public:
  LoopCloser(Terms& terms, AtomId variable, const Variables& marker)
      : close(terms, {}), terms_(terms), variable_(variable), marker_(marker) {}

  /// Returns false if the register is no fold, or if what it folds in depends on a register that is still open.
  bool close_as_a_fold(Carried& carried) {
    const std::vector<TermId>& parts = carried.placeholders;
    const TermId base = parts.size() == 1 ? parts[0] : terms_.pair(parts[0], parts[1]);
    if (carried.next == base) {
      bind(carried, carried.initial);
      carried.result = carried.initial;
      return true;
    }
    for (const Identities& row : identities()) {
      const auto open = row.neutral != nullptr ? folded_into(terms_, carried.next, base, row.op) : std::nullopt;
      if (!open) continue;
      const TermId step = close(*open);
      if ((terms_[step].free & marker_).any()) return false;
      const AtomId earlier = terms_.indices.fresh(terms_.indices[variable_].extent, terms_[step].free);
      const TermId before = terms_.piece(terms_.fold(row.op, earlier, Index::of(variable_),
                                                     Substitution(terms_, {{variable_, Index::of(earlier)}})(step)));
      bind(carried, terms_.apply(row.op, {carried.initial, before}));
      carried.result = terms_.apply(row.op, {carried.initial, terms_.piece(terms_.fold(row.op, variable_, step))});
      return true;
    }
    return false;
  }

  void bind(const Carried& carried, TermId value) {
    const std::vector<TermId>& parts = carried.placeholders;
    for (size_t i = 0; i < parts.size(); ++i)
      close.close(parts[i], parts.size() == 1 ? value : terms_.field(value, i), marker_);
  }

  Substitution close;

 private:
  Terms& terms_;
  AtomId variable_;
  const Variables& marker_;
};

}  // namespace

Substitution close_loop(Terms& terms, AtomId variable, const Variables& marker, std::vector<Carried>& carried) {
  LoopCloser closer(terms, variable, marker);
  std::vector<Carried*> open;
  for (Carried& each : carried) open.push_back(&each);
  while (std::erase_if(open, [&](Carried* each) { return closer.close_as_a_fold(*each); }) > 0) continue;
  if (open.empty()) return std::move(closer.close);

  for (const Carried* each : open) closer.bind(*each, terms.unknown("a loop carries a value that is not a reduction"));
  Substitution at_the_end(terms, {{variable, Index(terms.indices[variable].extent - 1)}});
  for (Carried* each : open) each->result = at_the_end(closer.close(each->next));
  return std::move(closer.close);
}

}  // namespace fuseproof::checker::values
