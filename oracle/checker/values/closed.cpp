#include "oracle/checker/values/closed.h"

#include <algorithm>
#include <utility>

#include "oracle/sim/arithmetic.h"

namespace fuseproof::checker::values {
namespace {

using Constants = std::vector<TermId>;

bool is_exact(ScalarOp op, DType dtype) {
  using enum ScalarOp;
  constexpr std::array kInexact = {Rsqrt, Exp, Log, Sin, Cos, Tanh, Erf, Pow};
  return !is_float(dtype) || std::ranges::count(kInexact, op) == 0;
}

class Folder {
 public:
  Folder(Terms& terms, Facts& facts, FactsId known) : terms_(terms), facts_(facts), known_(known) {}

  Constants of(TermId id) {
    const Term& term = terms_[id];
    if (term.kind == Term::Kind::Constant) return {id};
    if (--steps_left_ < 0 || term.is_piece || (term.reads_data && !term.has_choice)) return {};
    Constants all = of(term);
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    return all.size() <= kMostConstants ? all : Constants{};
  }

 private:
  static constexpr size_t kMostConstants = 16;

  Constants of(const Term& term) {
    if (term.kind == Term::Kind::Guarded) {
      if (facts_.implies(known_, term.range())) return of(term.operands[0]);
      return facts_.excludes(known_, term.range()) ? of(term.operands[1]) : Constants{};
    }
    if (term.kind == Term::Kind::Either) {
      Constants all = of(term.operands[0]);
      std::ranges::copy(of(term.operands[1]), std::back_inserter(all));
      return all;
    }
    if (term.kind == Term::Kind::MayRound) {
      Constants all = of(term.operands[0]);
      for (TermId kept : Constants(all))
        all.push_back(terms_.cast(terms_.cast(kept, static_cast<DType>(term.number)), DType::F32));
      return all;
    }
    if (term.kind == Term::Kind::Fold) return folded(term);
    return term.kind == Term::Kind::Apply && term.sort == Term::Sort::Scalar ? applied(term) : Constants{};
  }

  /// A fold of one constant is that constant if it takes it once, or if it is the neutral one.
  Constants folded(const Term& fold) {
    // What is known of a variable outside the fold says nothing of the one that it binds.
    const FactsId outside = std::exchange(known_, facts_.apart_from(known_, terms_.indices[fold.variable()].free));
    const Constants all = fold.sort == Term::Sort::Scalar ? of(fold.operands[0]) : Constants{};
    known_ = outside;
    return fold.index == Index(1) || all == Constants{terms_.neutral(fold.op, fold.operands[0])} ? all : Constants{};
  }

  Constants applied(const Term& term) {
    const DType dtype = terms_[term.operands[0]].dtype;
    const Constants firsts = is_exact(term.op, dtype) ? of(term.operands[0]) : Constants{};
    if (term.op == ScalarOp::Select)
      return firsts.size() == 1 ? of(term.operands.at(terms_[firsts[0]].number != 0 ? 1 : 2)) : Constants{};
    const Constants seconds = term.arity == 2 && !firsts.empty() ? of(term.operands[1]) : Constants{TermId{}};
    Constants all;
    for (TermId a : firsts) {
      for (TermId b : seconds) {
        all.push_back(
            term.op == ScalarOp::Cast
                ? terms_.cast(a, term.dtype)
                : terms_.constant(term.dtype, sim::evaluate(term.op, dtype, terms_[a].scalar(), terms_[b].scalar())));
      }
    }
    return all;
  }

  Terms& terms_;
  Facts& facts_;
  FactsId known_;
  int steps_left_ = 200;
};

}  // namespace

std::vector<TermId> constants_of(Terms& terms, Facts& facts, FactsId known, TermId term) {
  return Folder(terms, facts, known).of(term);
}

}  // namespace fuseproof::checker::values
