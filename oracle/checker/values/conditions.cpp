#include "oracle/checker/values/conditions.h"

namespace fuseproof::checker::values {
namespace {

using enum ScalarOp;

/// Index arithmetic cannot overflow on numbers below this. Its square does not either.
constexpr int64_t kModest = int64_t{1} << 40;
/// Terms are shared, so a deep one could take exponential time here. Real index arithmetic is shallow.
constexpr int kDeepest = 12;

std::optional<Index> of_two(Indices& indices, ScalarOp op, const Index& a, const Index& b) {
  const auto scaled = [&](const Index& index, int64_t factor) {
    const auto [low, high] = indices.bounds(index);
    const bool fits = std::max({-low, high, int64_t{1}}) <= kModest / std::max<int64_t>(std::abs(factor), 1);
    return fits ? std::optional(index * factor) : std::nullopt;
  };
  if (op == Add) return a + b;
  if (op == Sub) return a - b;
  if (op == Mul && a.is_constant()) return scaled(b, a.offset());
  if (!b.is_constant()) return std::nullopt;
  const int64_t number = b.offset();
  if (op == Mul) return scaled(a, number);
  if (number <= 0) return std::nullopt;
  if (op == FloorDiv || (op == Div && indices.bounds(a).low >= 0)) return indices.quotient(a, number);
  if (op == Remainder) return indices.remainder(a, number);
  if (op == And && std::has_single_bit(static_cast<uint64_t>(number)))
    return indices.remainder(indices.quotient(a, number), 2) * number;
  return std::nullopt;
}

std::optional<Index> unchecked_index(Terms& terms, const Term& term) {
  if (term.kind == Term::Kind::Position) return term.index;
  if (term.kind == Term::Kind::Constant) return Index(term.number);
  if (term.kind != Term::Kind::Apply || term.arity > 2) return std::nullopt;
  std::optional<Index> a = as_index(terms, term.operands[0]);
  if (!a || term.op == Cast) return a;
  if (term.op == Neg) return *a * -1;
  const std::optional<Index> b = term.arity == 2 ? as_index(terms, term.operands[1]) : std::nullopt;
  return b ? of_two(terms.indices, term.op, *a, *b) : std::nullopt;
}

std::optional<Choice> choice_by(Terms& terms, TermId condition, TermId if_true, TermId if_false) {
  const Term& test = terms[condition];
  if (test.kind == Term::Kind::Constant) return Choice{{Index(test.number - 1)}, if_true, if_false};
  if (test.kind != Term::Kind::Apply || test.reads_data || test.depth > kDeepest) return std::nullopt;
  const auto rest = [&] { return terms.apply(Select, {test.operands[1], if_true, if_false}); };
  if (test.op == Not) return choice_by(terms, test.operands[0], if_false, if_true);
  if (test.op == And) return choice_by(terms, test.operands[0], rest(), if_false);
  if (test.op == Or) return choice_by(terms, test.operands[0], if_true, rest());
  if (!is_comparison(test.op)) return std::nullopt;
  const std::optional<Index> a = as_index(terms, test.operands[0]);
  const std::optional<Index> b = as_index(terms, test.operands[1]);
  if (!a || !b) return std::nullopt;
  if (test.op == Eq) return Choice{{*a - *b}, if_true, if_false};
  if (test.op == Ne) return Choice{{*a - *b}, if_false, if_true};
  return Choice{terms.indices.not_negative(*b - *a - (test.op == Lt ? 1 : 0)), if_true, if_false};
}

}  // namespace

std::optional<Index> as_index(Terms& terms, TermId term) {
  const Term& whole = terms[term];
  if (!is_integer(whole.dtype) || whole.sort != Term::Sort::Scalar || whole.reads_data || whole.depth > kDeepest)
    return std::nullopt;
  std::optional<Index> index = unchecked_index(terms, whole);
  if (!index) return std::nullopt;
  const auto fits = [&](int64_t end) {
    return end > -kModest && end < kModest && reference::wrap_to(whole.dtype, end) == end;
  };
  const auto [low, high] = terms.indices.bounds(*index);
  return fits(low) && fits(high) ? index : std::nullopt;
}

std::optional<Choice> as_choice(Terms& terms, TermId term) {
  const Term& whole = terms[term];
  if (whole.kind == Term::Kind::Guarded) return Choice{whole.range(), whole.operands[0], whole.operands[1]};
  if (whole.is(Select)) return choice_by(terms, whole.operands[0], whole.operands[1], whole.operands[2]);
  if (whole.kind != Term::Kind::Apply || whole.dtype != DType::Bool || whole.reads_data) return std::nullopt;
  return choice_by(terms, term, terms.constant(DType::Bool, {1}), terms.constant(DType::Bool, {0}));
}

}  // namespace fuseproof::checker::values
