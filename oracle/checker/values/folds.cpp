#include "oracle/checker/values/folds.h"

#include <algorithm>
#include <utility>

#include "oracle/checker/values/accumulation.h"
#include "oracle/checker/values/closed.h"
#include "oracle/checker/values/guesses.h"
#include "oracle/checker/values/substitution.h"
#include "oracle/checker/values/walk.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;

class FoldMatch {
 public:
  FoldMatch(Matcher& matcher, TermId got, const Term& fold, FactsId known)
      : matcher_(matcher),
        terms_(matcher.terms),
        facts_(matcher.facts),
        fold_(fold),
        body_(fold.operands[0]),
        outside_(known),
        known_(known),
        taken_(terms_[got].free | fold.free | facts_.free(known) | terms_.indices[fold.variable()].free),
        guesser_(terms_, fold) {}

  std::optional<FoldFault> run(TermId got) && {
    if (!collect(got)) return fault_;
    if (is_neutral_by_value(body_, outside_)) return found_.empty() ? std::nullopt : std::optional(fault_);
    if (std::ranges::all_of(found_, [](const Contribution& c) { return c.is_single(); }) && fold_.index.is_constant())
      return count_one_by_one();
    const bool may_repeat = identities_of(fold_.op)->is_idempotent;
    return tile(terms_, facts_, outside_, found_, fold_.index, may_repeat) ? std::nullopt : std::optional(fault_);
  }

 private:
  TermId element(const Index& position) { return Substitution(terms_, {{fold_.variable(), position}})(body_); }

  bool is_neutral(TermId id) {
    const Term& term = terms_[id];
    if (term.reads_data || (term.kind != Kind::Constant && term.kind != Kind::Pair)) return false;
    // The reference lets a sum start from either zero.
    const bool is_zero = term.kind == Kind::Constant && is_float(term.dtype) && term.scalar().real == 0;
    return id == terms_.neutral(fold_.op, id) || (is_zero && fold_.op == ScalarOp::Add);
  }

  bool is_neutral_by_value(TermId id, FactsId known) {
    const std::vector<TermId> constants = constants_of(terms_, facts_, known, id);
    return !constants.empty() && std::ranges::all_of(constants, [&](TermId each) { return is_neutral(each); });
  }

  bool keeps_the_precision(const Term& cast) const {
    const auto is_wide = [&](DType dtype) { return dtype == fold_.dtype || dtype == DType::F64; };
    return is_float(fold_.dtype) && fold_.sort == Term::Sort::Scalar && is_wide(cast.dtype) &&
           is_wide(terms_[cast.operands[0]].dtype);
  }

  /// Returns false, with the contributions as they were, if some leaf of the term is no element.
  bool collect(TermId id) {
    matcher_.take_a_step();
    if (is_neutral(id)) return true;
    const size_t before = found_.size();
    const auto undone = [&] {
      guesser_.forget_after(before);
      found_.resize(before);
      return false;
    };
    const FoldFault fault = fault_;
    const Term& term = terms_[id];
    // A choice may be the code's own, or a part of the element.
    const std::optional<Choice> choice = term.has_choice ? as_choice(terms_, id) : std::nullopt;
    const bool is_leaf_first = choice && terms_[body_].has_choice;
    const bool is_collected = (is_leaf_first && (collect_leaf(id) || undone())) ||
                              ((choice ? collect_choice(*choice) : collect_parts(term)) || undone()) ||
                              (!is_leaf_first && (collect_leaf(id) || undone()));
    if (is_collected) fault_ = fault;
    if (!is_collected && !fault_.stray) fault_.stray = id;
    return is_collected;
  }

  /// The loops of one reduction have about as many points as its row. Far more are those of an earlier reduction.
  bool has_far_too_many_points(const Term& inner) const {
    constexpr double kMostIdle = 1 << 20;
    auto points = static_cast<double>(terms_.indices[inner.variable()].extent);
    for (const Contribution::Loop& loop : here_.loops)
      points *= static_cast<double>(terms_.indices[loop.variable].extent);
    return points > kMostIdle * static_cast<double>(terms_.indices[fold_.variable()].extent);
  }

  bool collect_parts(const Term& term) {
    if (term.is(fold_.op)) return collect(term.operands[0]) && collect(term.operands[1]);
    if (term.is(ScalarOp::Cast)) return keeps_the_precision(term) && collect(term.operands[0]);
    if (term.kind != Kind::Fold || term.op != fold_.op || has_far_too_many_points(term)) return false;

    const AtomId variable = terms_.indices.fresh(terms_.indices[term.variable()].extent, taken_ | term.free);
    const TermId body = Substitution(terms_, {{term.variable(), Index::of(variable)}})(term.operands[0]);
    const Variables taken = std::exchange(taken_, taken_ | terms_.indices[variable].free);
    const FactsId known = known_;
    if (term.index != Index(terms_.indices[variable].extent))
      known_ = facts_.with(known_, terms_.indices.not_negative(term.index - Index::of(variable) - 1));
    here_.loops.push_back({variable, term.index});
    const bool is_collected = collect(body);
    here_.loops.pop_back();
    known_ = known;
    taken_ = taken;
    return is_collected;
  }

  template <class Action>
  bool under(const Range& range, const Action& action) {
    const bool is_implied = facts_.implies(known_, range);
    if (!is_implied && facts_.excludes(known_, range)) return true;
    const FactsId known = std::exchange(known_, facts_.with(known_, range));
    here_.guards.push_back({range, is_implied});
    const bool is_collected = action();
    here_.guards.pop_back();
    known_ = known;
    return is_collected;
  }

  bool collect_choice(const Choice& choice) {
    const auto& [range, inside, outside] = choice;
    const auto collect_under = [&](const Range& where, TermId arm) {
      return is_neutral(arm) || under(where, [&] { return collect(arm); });
    };
    if (is_neutral(outside) || facts_.implies(known_, range)) return collect_under(range, inside);
    if (facts_.excludes(known_, range)) return collect(outside);
    if (terms_[outside].kind != Kind::Unknown) {
      if (const std::optional<TermId> more = folded_into(terms_, inside, outside, fold_.op))
        return collect(outside) && collect_under(range, *more);
    }
    return collect_under(range, inside) && std::ranges::all_of(terms_.indices.complement(range), [&](const Range& way) {
             return collect_under(way, outside);
           });
  }

  /// Finds a guard within a leaf that depends on the loops, and that is not among the contribution's yet.
  std::optional<Range> inner_guard(TermId id, int depth = 0) {
    constexpr int kDeepest = 6;
    const Term& term = terms_[id];
    if (!term.has_choice || depth > kDeepest) return std::nullopt;
    if (term.kind == Kind::Guarded) {
      const auto is_looped = [&](const Contribution::Loop& loop) {
        return (terms_.indices[loop.variable].free & terms_.indices.free(term.index)).any();
      };
      const bool is_new = std::ranges::count(here_.guards, term.range(), &Contribution::Guard::range) == 0;
      if (is_new && std::ranges::any_of(here_.loops, is_looped)) return term.range();
      return inner_guard(term.operands[0], depth + 1);
    }
    for (TermId operand : std::span(term.operands).first(term.arity)) {
      if (std::optional<Range> guard = inner_guard(operand, depth + 1)) return guard;
    }
    return std::nullopt;
  }

  bool body_is_guarded() const {
    bool is_guarded = false;
    if (terms_[body_].has_choice)
      for_each_term(terms_, {body_},
                    [&](const Term& term, int64_t /*extent*/) { is_guarded |= term.kind == Kind::Guarded; });
    return is_guarded;
  }

  bool collect_leaf(TermId id) {
    if (terms_[id].kind == Kind::Unknown || terms_[id].is_piece) return false;
    // A tile is padded with zeros, so a product is guarded through its factors.
    if (const std::optional<Range> guard = inner_guard(id); guard && !body_is_guarded()) {
      const auto adds_nothing = [&](const Range& way) { return is_neutral_by_value(id, facts_.with(known_, way)); };
      if (std::ranges::all_of(terms_.indices.complement(*guard), adds_nothing))
        return under(*guard, [&] { return collect_leaf(id); });
    }
    if (is_neutral_by_value(id, known_)) return true;
    return guesser_.try_each(id, here_, taken_, [&](const Index& position) {
      matcher_.take_a_step();
      if (!matcher_.matches(id, element(position), known_)) return false;
      found_.push_back(here_);
      found_.back().element = position;
      return true;
    });
  }

  /// An element that is itself neutral need not be there, since it cannot be told from the start of the fold.
  std::optional<FoldFault> count_one_by_one() {
    std::map<int64_t, int64_t> times;
    for (const Contribution& contribution : found_) ++times[contribution.element.offset()];
    const int64_t count = fold_.index.offset();
    for (const auto& [position, taken] : times) {
      const bool is_inside = position >= 0 && position < count;
      if (!is_inside && !fault_.stray) fault_.stray = element(Index(position));
      if (is_inside && taken > 1 && !identities_of(fold_.op)->is_idempotent && !fault_.repeated)
        fault_.repeated = element(Index(position));
    }
    for (int64_t position = 0; position < count && !fault_.missing; ++position) {
      if (times.contains(position)) continue;
      matcher_.take_a_step();
      const TermId absent = element(Index(position));
      if (!is_neutral_by_value(absent, outside_)) fault_.missing = absent;
    }
    return fault_.stray || fault_.missing || fault_.repeated ? std::optional(fault_) : std::nullopt;
  }

  Matcher& matcher_;
  Terms& terms_;
  Facts& facts_;
  const Term& fold_;
  TermId body_;
  FactsId outside_;
  // These three describe the part of the term that is being collected.
  FactsId known_;
  Variables taken_;
  Contribution here_;

  Guesser guesser_;
  std::vector<Contribution> found_;
  FoldFault fault_;
};

}  // namespace

std::optional<FoldFault> match_fold(Matcher& matcher, TermId got, const Term& fold, FactsId known) {
  const std::optional<FoldFault> fault = FoldMatch(matcher, got, fold, known).run(got);
  Terms& terms = matcher.terms;
  // A scan takes the first points of its row, so it cannot be put in another order.
  if (!fault || axes_of(terms, fold).size() < 2 || fold.index != Index(terms.indices[fold.variable()].extent))
    return fault;
  const RowAxes axes = RowAxes::of(terms.indices, axes_of(terms, fold), fold.free);
  const TermId body = body_over(terms, fold, axes);
  for (const std::vector<AtomId>& order : memory_orders(terms, axes, body)) {
    if (!FoldMatch(matcher, got, terms[fold_over(terms, fold.op, order, fold.index, body)], known).run(got))
      return std::nullopt;
  }
  return fault;
}

}  // namespace fuseproof::checker::values
