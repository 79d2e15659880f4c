#include "oracle/checker/values/match.h"

#include <algorithm>

#include "compiler/ir/error.h"
#include "oracle/checker/values/closed.h"
#include "oracle/checker/values/folds.h"
#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;

void collect_data(const Indices& indices, const Index& index, std::vector<AtomId>& data) {
  for (const Index::Part& part : index.parts()) {
    if (indices[part.atom].is_data()) data.push_back(part.atom);
    collect_data(indices, indices[part.atom].of, data);
  }
}

}  // namespace

void Matcher::take_a_step() {
  if (--steps_left_ < 0) unsupported({}, "comparing its terms takes too many steps");
}

bool Matcher::matches(TermId got, TermId wanted, FactsId known) {
  if (terms[got].is_piece) return false;
  if (got == wanted && !terms[got].is_tainted) return true;
  take_a_step();
  // The result of a reduction is met under many facts that do not bear on it.
  if (terms[wanted].kind == Kind::Fold) known = facts.about(known, terms[got].free | terms[wanted].free);
  const std::tuple key(got, wanted, known);
  if (const auto answer = answers_.find(key); answer != answers_.end()) return answer->second;
  const bool answer = decide(got, wanted, known);
  return answers_[key] = answer;
}

template <class Holds>
bool Matcher::in_each_case(const Choice& choice, FactsId known, const Holds& holds) {
  if (facts.implies(known, choice.range)) return holds(choice.inside, known);
  if (facts.excludes(known, choice.range)) return holds(choice.outside, known);
  return holds(choice.inside, facts.with(known, choice.range)) &&
         std::ranges::all_of(terms.indices.complement(choice.range), [&](const Range& way) {
           return facts.excludes(known, way) || holds(choice.outside, facts.with(known, way));
         });
}

bool Matcher::decide(TermId got, TermId wanted, FactsId known) {
  if (terms[got].kind == Kind::Unknown || terms[wanted].kind == Kind::Unknown) return false;
  if (terms[got].dtype != terms[wanted].dtype || terms[got].sort != terms[wanted].sort) return false;
  const bool is_guarded = terms[got].kind == Kind::Guarded && terms[wanted].kind != Kind::Fold;
  if (!is_guarded && has_the_form(got, terms[wanted], known)) return true;
  if (const std::optional<Choice> choice = as_choice(terms, got))
    return in_each_case(*choice, known, [&](TermId arm, FactsId there) { return matches(arm, wanted, there); });
  if (const std::optional<Choice> choice = as_choice(terms, wanted))
    return in_each_case(*choice, known, [&](TermId arm, FactsId there) { return matches(got, arm, there); });
  return is_equal_otherwise(got, wanted, known);
}

bool Matcher::has_the_form(TermId got, const Term& wanted, FactsId known) {
  const Term& term = terms[got];
  const auto [first, second, third] = wanted.operands;
  switch (wanted.kind) {
    case Kind::Unknown:
    case Kind::Carried:
    case Kind::Constant:
    case Kind::Guarded: return false;
    case Kind::Either: return matches(got, first, known) || matches(got, second, known);
    case Kind::Fold: return !match_fold(*this, got, wanted, known);
    case Kind::MayRound: {
      const Term& narrow = terms[term.operands[0]];
      const bool is_rounded =
          term.is(ScalarOp::Cast) && narrow.is(ScalarOp::Cast) && narrow.dtype == static_cast<DType>(wanted.number);
      return (is_rounded && matches(narrow.operands[0], first, known)) || matches(got, first, known);
    }
    default: break;
  }
  if (wanted.is(ScalarOp::Cast) && !term.is(ScalarOp::Cast) && is_exact_widening(wanted.dtype, terms[first].dtype))
    return matches(terms.cast(got, terms[first].dtype), first, known);
  return term.kind == wanted.kind && term.op == wanted.op && term.number == wanted.number &&
         has_the_index(term.index, wanted.index, known) && has_the_operands(term, wanted, known);
}

bool Matcher::has_the_operands(const Term& got, const Term& wanted, FactsId known) {
  const auto match_at = [&](size_t mine, size_t theirs) {
    return matches(got.operands.at(mine), wanted.operands.at(theirs), known);
  };
  size_t matched = 0;
  while (matched < got.arity && match_at(matched, matched)) ++matched;
  const bool commutes = got.kind == Kind::Apply && identities_of(got.op) != nullptr;
  return matched == got.arity || (commutes && match_at(0, 1) && match_at(1, 0));
}

bool Matcher::has_the_index(const Index& got, const Index& wanted, FactsId known) {
  std::vector<AtomId> mine;
  std::vector<AtomId> theirs;
  collect_data(terms.indices, got, mine);
  collect_data(terms.indices, wanted, theirs);
  Bindings same;
  for (AtomId datum : mine) {
    const auto twin = std::ranges::find_if(theirs, [&](AtomId other) {
      return terms.indices[datum].kind == terms.indices[other].kind &&
             terms.indices[datum].extent == terms.indices[other].extent &&
             matches(terms.indices[datum].source, terms.indices[other].source, known);
    });
    if (twin == theirs.end()) return false;
    same.emplace_back(datum, Index::of(*twin));
  }
  return facts.are_equal(known, same.empty() ? got : Substitution(terms, same)(got), wanted);
}

bool Matcher::is_equal_otherwise(TermId got, TermId wanted, FactsId known) {
  if (terms[got].reads_data) return false;
  const std::optional<Index> mine = as_index(terms, got);
  const std::optional<Index> theirs = mine ? as_index(terms, wanted) : std::nullopt;
  if (mine && theirs) return facts.are_equal(known, *mine, *theirs);
  const std::vector<TermId> possible = constants_of(terms, facts, known, got);
  return !possible.empty() && std::ranges::includes(constants_of(terms, facts, known, wanted), possible);
}

}  // namespace fuseproof::checker::values
