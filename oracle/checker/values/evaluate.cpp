#include "oracle/checker/values/evaluate.h"

#include <algorithm>

#include "oracle/reference/cast.h"
#include "oracle/reference/pointwise.h"
#include "oracle/reference/rows.h"
#include "oracle/sim/arithmetic.h"

namespace fuseproof::checker::values {
namespace {

using Kind = Term::Kind;
using reference::Arithmetic;
using reference::MathFunction;
using enum ScalarOp;

/// The reference's rules take a statement, which those that are used here do not look at.
const Node& no_statement() {
  static const Node node;
  return node;
}

Element on_floats(ScalarOp op, DType dtype, const Element& a, const Element& b) {
  const Arithmetic math(dtype);
  const auto compared = [&](bool (*holds)(double, double)) {
    return reference::compare_floats({no_statement(), dtype, math, 0, a, b, b}, holds, op == Eq || op == Ne);
  };
  switch (op) {
    case Neg: return Arithmetic::neg(a);
    case Abs: return Arithmetic::abs(a);
    case Sqrt: return math.sqrt(a);
    case Rsqrt: return math.apply(MathFunction::Rsqrt, a);
    case Exp: return math.apply(MathFunction::Exp, a);
    case Log: return math.apply(MathFunction::Log, a);
    case Sin: return math.apply(MathFunction::Sin, a);
    case Cos: return math.apply(MathFunction::Cos, a);
    case Tanh: return math.apply(MathFunction::Tanh, a);
    case Erf: return math.apply(MathFunction::Erf, a);
    case Floor: return Arithmetic::step(a, [](double x) { return std::floor(x); });
    case Ceil: return Arithmetic::step(a, [](double x) { return std::ceil(x); });
    case Round: return Arithmetic::step(a, [](double x) { return std::nearbyint(x); });
    case Trunc: return Arithmetic::step(a, [](double x) { return std::trunc(x); });
    case Add: return math.add(a, b);
    case Sub: return math.sub(a, b);
    case Mul: return math.mul(a, b);
    case Div: return math.div(a, b);
    case FloorDiv: return math.floor_divide(a, b);
    case Remainder: return math.remainder(a, b);
    case Pow: return math.pow(a, b);
    case Max: return Arithmetic::max(a, b);
    case Min: return Arithmetic::min(a, b);
    case Eq: return compared([](double x, double y) { return x == y; });
    case Ne: return compared([](double x, double y) { return x != y; });
    case Lt: return compared([](double x, double y) { return x < y; });
    case Le: return compared([](double x, double y) { return x <= y; });
    default: unsupported({}, "{} is no operation on floats", name_of(op));
  }
}

Element on_integers(ScalarOp op, DType dtype, const Element& a, const Element& b) {
  if ((op == Div || op == FloorDiv || op == Remainder) && (b.integer == 0 || b.is_undecided()))
    bad_input({}, "integer division by zero");
  return Element::of_integer(sim::evaluate(op, dtype, {a.integer}, {b.integer}).integer)
      .undecided_if(a.is_undecided() || b.is_undecided());
}

/// An operator such as `sigmoid` is several terms, and may be computed more exactly than they are one by one. So a
/// result that was rounded gets one more place on each side, which keeps the exact one within its bound.
Element rounded_outwards(Element element, DType dtype) {
  const bool was_exact = element.is_point() && element.real == element.low;
  element.real = reference::round_to(dtype, element.real);
  if (was_exact || element.is_nan()) return element;
  const auto next = [&](double end, float towards) {
    if (end == 0 || !std::isfinite(end)) return end;
    return dtype == DType::F64 ? std::nextafter(end, double{towards})
                               : double{std::nextafter(static_cast<float>(end), towards)};
  };
  element.low = next(element.low, -HUGE_VALF);
  element.high = next(element.high, HUGE_VALF);
  return element;
}

Element with_the_bits_of(const Element& element, DType from, DType to) {
  if (element.is_undecided() || !element.is_exact() || element.is_nan()) return Element().undecided_if(true);
  std::array<uint8_t, 8> bytes{};
  reference::store(bytes.data(), from, {element.integer, element.low});
  const Scalar scalar = reference::load(bytes.data(), to);
  if (to == DType::Bool && scalar.integer > 1) bad_input({}, "a bool is neither 0 nor 1");
  return is_float(to) ? Element::of_real(scalar.real) : Element::of_integer(scalar.integer);
}

Element position_of_best(ScalarOp op, DType dtype, const reference::Row& row) {
  const Arithmetic math(dtype);
  const reference::Row none;
  const reference::RowPoint point{no_statement(), dtype, math, 0, {row, row, none, none}};
  if (is_float(dtype)) return op == Max ? position_of_largest_float(point) : position_of_smallest_float(point);
  return Element::of_integer(op == Max ? position_of_largest_integer(point) : position_of_smallest_integer(point))
      .undecided_if(reference::any_undecided(row));
}

}  // namespace

Element combined(ScalarOp op, DType dtype, const Element& a, const Element& b) {
  return is_float(dtype) ? on_floats(op, dtype, a, b) : on_integers(op, dtype, a, b);
}

void Evaluator::bind(AtomId variable, int64_t value) {
  values_[variable] = value;
  changed_at_.at(terms_.indices[variable].number) = ++clock_;
}

int64_t Evaluator::operator()(const Index& index) {
  int64_t sum = index.offset();
  for (const auto& [id, factor] : index.parts()) {
    const Atom& atom = terms_.indices[id];
    int64_t value = 0;
    if (atom.kind == Atom::Kind::Variable) {
      value = values_[id];
    } else if (atom.is_data()) {
      const Element datum = (*this)(atom.source);
      value = datum.integer;
      if (datum.is_undecided() || value < 0 || value >= atom.extent) bad_input({}, "an index is out of range");
      if (atom.kind == Atom::Kind::Check) continue;
    } else {
      value = floor_div((*this)(atom.of), atom.divisor);
      if (atom.kind == Atom::Kind::Coordinate) value -= floor_div(value, atom.extent) * atom.extent;
    }
    sum += value * factor;
  }
  return sum;
}

Evaluator::Value Evaluator::value_of(TermId id) {
  if (++work > limit) unsupported({}, "evaluating a term takes too long");
  const Term& term = terms_[id];
  if (term.arity == 0) return computed(term);
  const auto [entry, is_new] = remembered_.try_emplace(id);
  Remembered& known = entry->second;
  for (size_t bit = 0; is_new && term.free.any() && bit < term.free.size(); ++bit) {
    if (term.free[bit]) known.variables.push_back(bit);
  }
  if (known.time == 0 ||
      std::ranges::any_of(known.variables, [&](size_t bit) { return changed_at_.at(bit) > known.time; })) {
    known.value = computed(term);
    known.time = clock_;
  }
  return known.value;
}

Element Evaluator::loosened(Element element) const {
  if (slack_ == 0 || !std::isfinite(element.low) || !std::isfinite(element.high)) return element;
  element.low -= std::abs(element.low) * slack_;
  element.high += std::abs(element.high) * slack_;
  return element;
}

Element Evaluator::applied(const Term& term) {
  const DType from = terms_[term.operands[0]].dtype;
  const Element a = (*this)(term.operands[0]);
  if (term.op == Cast) return reference::cast(a, from, term.dtype);
  const Element b = term.arity > 1 ? (*this)(term.operands[1]) : a;
  if (term.op == Select) return reference::choose(term.dtype, a, b, (*this)(term.operands[2]));
  Element result = combined(term.op, from, a, b);
  if (!is_float(term.dtype)) return result;
  constexpr std::array kExact = {Neg, Abs, Floor, Ceil, Round, Trunc, Max, Min};
  return std::ranges::count(kExact, term.op) > 0 ? result : loosened(rounded_outwards(result, term.dtype));
}

template <class Visit>
void Evaluator::for_each_value(const Term& fold, const Visit& visit) {
  const int64_t count = (*this)(fold.index);
  if (count > limit - work) unsupported({}, "evaluating a term takes too long");
  const int64_t outside = values_[fold.variable()];
  for (int64_t value = 0; value < count; ++value) {
    bind(fold.variable(), value);
    visit(fold.operands[0]);
  }
  bind(fold.variable(), outside);
}

Evaluator::Value Evaluator::folded(const Term& fold) {
  const Arithmetic math(fold.dtype);
  const bool rounds = is_float(fold.dtype) && (fold.op == Add || fold.op == Mul);
  const bool needs_the_row = fold.sort == Term::Sort::Pair || (rounds && fold.op == Mul);
  const Scalar neutral = identities_of(fold.op)->neutral(fold.dtype);
  Element total = is_float(fold.dtype) ? Element::of_real(neutral.real) : Element::of_integer(neutral.integer);
  reference::Sum sum(math);
  reference::Row row;
  reference::Row positions;
  for_each_value(fold, [&](TermId body) {
    const auto [value, position] = value_of(body);
    if (needs_the_row) row.push_back(value);
    if (fold.sort == Term::Sort::Pair) positions.push_back(position);
    if (rounds && fold.op == Add) sum.add(value);
    if (!rounds) total = combined(fold.op, fold.dtype, total, value);
  });
  if (rounds) return {loosened(as_result(fold.op == Add ? sum.result() : math.product(row), fold.dtype))};
  if (fold.sort != Term::Sort::Pair || row.empty()) return {total};
  const Element best = position_of_best(fold.op, fold.dtype, row);
  return {total, positions.at(static_cast<size_t>(best.integer)).undecided_if(best.is_undecided())};
}

Evaluator::Value Evaluator::computed(const Term& term) {
  const auto [first, second, third] = term.operands;
  switch (term.kind) {
    case Kind::Constant:
      return {is_float(term.dtype) ? Element::of_real(term.scalar().real) : Element::of_integer(term.number)};
    case Kind::Element: return {read_(static_cast<SourceId>(term.number), term.dtype, (*this)(term.index))};
    case Kind::Position: return {Element::of_integer((*this)(term.index))};
    case Kind::Apply:
      if (term.sort != Term::Sort::Scalar) break;
      return {applied(term)};
    case Kind::Function: {
      const auto function = static_cast<MathFunction>(term.number);
      const Element operand = function == MathFunction::Cosh ? Arithmetic::abs((*this)(first)) : (*this)(first);
      return {loosened(as_result(Arithmetic(term.dtype).apply(function, operand), term.dtype))};
    }
    case Kind::Guarded: {
      const int64_t index = (*this)(term.index);
      return value_of(index >= 0 && index < term.number ? first : second);
    }
    case Kind::Bits: return {with_the_bits_of((*this)(first), terms_[first].dtype, term.dtype)};
    case Kind::Fold: return folded(term);
    case Kind::Pair: return {(*this)(first), (*this)(second)};
    case Kind::Field: return {term.number == 0 ? value_of(first).value : value_of(first).position};
    case Kind::MayRound: return {reference::as_result((*this)(first), static_cast<DType>(term.number))};
    case Kind::Either: {
      const Value one = value_of(first);
      return is_float(term.dtype) && term.sort == Term::Sort::Scalar ? Value{hull(one.value, (*this)(second))} : one;
    }
    case Kind::Unknown:
    case Kind::Update:
    case Kind::Carried: break;
  }
  unsupported({}, "a term has no value");
}

std::map<int64_t, std::vector<Element>> Evaluator::arrivals(TermId updates) {
  std::map<int64_t, std::vector<Element>> all;
  const auto add = [&](const auto& self, TermId id) -> void {
    const Term& term = terms_[id];
    if (term.kind == Kind::Fold) for_each_value(term, [&](TermId body) { self(self, body); });
    if (term.kind == Kind::Update) all[(*this)(term.index)].push_back((*this)(term.operands[0]));
    if (term.kind != Kind::Fold && term.kind != Kind::Update) unsupported({}, "a scatter has no updates");
  };
  add(add, updates);
  return all;
}

}  // namespace fuseproof::checker::values
