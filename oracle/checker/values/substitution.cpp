#include "oracle/checker/values/substitution.h"

#include <algorithm>

namespace fuseproof::checker::values {

Substitution::Substitution(Terms& terms, const Bindings& bindings) : terms_(terms) {
  for (const auto& [atom, index] : bindings) {
    if (index.offset() == 0 && index.parts().size() == 1 && index.factor(atom) == 1) continue;
    bindings_.emplace_back(atom, index);
    bound_ |= terms.indices[atom].free;
    always_ |= terms.indices[atom].free.none();
    introduced_ |= terms.indices.free(index);
  }
  touched_ = bound_;
  atoms_ = bindings_;
}

void Substitution::close(TermId carried, TermId value, const Variables& marker) {
  closed_.emplace_back(carried, value);
  touched_ |= marker;
  done_.clear();
  atoms_ = bindings_;
}

Index Substitution::replaced(AtomId atom) {
  if (const auto known = std::ranges::find(atoms_, atom, &Bindings::value_type::first); known != atoms_.end())
    return known->second;
  const Atom::Kind kind = terms_.indices[atom].kind;
  if (kind == Atom::Kind::Variable) return Index::of(atom);
  // Making an atom moves the others, so this one's fields are copied first.
  const Atom old = terms_.indices[atom];
  Index index;
  if (old.is_data()) {
    index = terms_.looked_up((*this)(old.source), old.extent, kind == Atom::Kind::Datum ? 1 : 0, old.origin);
  } else if (kind == Atom::Kind::Quotient) {
    index = terms_.indices.quotient((*this)(old.of), old.divisor);
  } else {
    index = terms_.indices.coordinate((*this)(old.of), old.divisor, old.extent);
  }
  return atoms_.emplace_back(atom, std::move(index)).second;
}

Index Substitution::operator()(const Index& index) {
  Index result(index.offset());
  for (const auto& [atom, factor] : index.parts()) {
    if (touches(terms_.indices[atom].free)) {
      result.add(replaced(atom), factor);
    } else {
      result.add(atom, factor);
    }
  }
  return result;
}

TermId Substitution::under_binder(const Term& fold) {
  const AtomId variable = fold.variable();
  const Variables own = terms_.indices[variable].free;
  Bindings inner;
  for (const auto& binding : bindings_) {
    if ((terms_.indices[binding.first].free & own).none()) inner.push_back(binding);
  }
  AtomId renamed = variable;
  if ((introduced_ & own).any()) {
    renamed = terms_.indices.fresh(terms_.indices[variable].extent, introduced_ | terms_[fold.operands[0]].free);
    inner.emplace_back(variable, Index::of(renamed));
  }
  Substitution inside(terms_, inner);
  inside.closed_ = closed_;
  inside.touched_ |= touched_ & ~bound_;
  const TermId body = inside(fold.operands[0]);
  return terms_.fold(fold.op, renamed, (*this)(fold.index), body);
}

TermId Substitution::replaced(const Term& term) {
  if (term.kind == Term::Kind::Fold && (terms_.indices[term.variable()].free & (bound_ | introduced_)).any())
    return under_binder(term);
  std::array<TermId, 3> operands = term.operands;
  for (TermId& operand : std::span(operands).first(term.arity)) operand = (*this)(operand);
  return terms_.rebuilt(term, std::span(operands).first(term.arity), (*this)(term.index));
}

TermId Substitution::operator()(TermId term) {
  const Term& old = terms_[term];
  if (!touches(old.free) || old.kind == Term::Kind::Constant || old.kind == Term::Kind::Unknown) return term;
  if (old.kind == Term::Kind::Carried) {
    if ((old.free & bound_).any())
      return terms_.unknown("a loop's running value is needed of another thread or iteration");
    const auto closed = std::ranges::find(closed_, term, &std::pair<TermId, TermId>::first);
    return closed == closed_.end() ? term : closed->second;
  }
  if (const auto known = done_.find(term); known != done_.end()) return known->second;
  const TermId result = replaced(old);
  return done_[term] = result;
}

}  // namespace fuseproof::checker::values
