#include "oracle/reference/rows.h"

#include <algorithm>

#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

Element sum_of(const Arithmetic& math, const Row& row) {
  Sum sum(math);
  for (const Element& term : row) sum.add(term);
  return sum.result();
}

Element mean_of(const Arithmetic& math, const Row& row, double correction = 0) {
  const double count = std::max(static_cast<double>(row.size()) - correction, 0.0);
  return math.div(sum_of(math, row), hull(Element::of_real(count), math.constant(count)));
}

template <class Function>
Row each(Row row, const Function& function) {
  for (Element& element : row) element = function(element);
  return row;
}

Row squares_of(const Arithmetic& math, const Row& row) {
  return each(row, [&](const Element& x) { return math.square(x); });
}

Row less(const Arithmetic& math, const Row& row, const Element& amount) {
  return each(row, [&](const Element& x) { return math.sub(x, amount); });
}

Element largest_of(const Row& row) {
  Element largest = row.front();
  for (size_t i = 1; i < row.size(); ++i) largest = Arithmetic::max(largest, row[i]);
  return largest;
}

/// Finds the first of the largest floats. Its position is decided if no other element could exceed it, and no earlier
/// one could equal it.
Element position_of_largest(const Row& row) {
  size_t best = 0;
  for (size_t i = 1; i < row.size(); ++i) {
    if (!std::isnan(row[best].real) && (std::isnan(row[i].real) || row[i].real > row[best].real)) best = i;
  }
  bool contested = any_undecided(row);
  for (size_t i = 0; i < row.size(); ++i) {
    contested = contested || (i < best && row[i].high >= row[best].low) || (i > best && row[i].high > row[best].low);
  }
  return Element::of_integer(static_cast<int64_t>(best)).undecided_if(contested);
}

Row shifted_powers(const Arithmetic& math, RowOperands operands, bool logarithm) {
  const Element largest = largest_of(operands.row);
  const auto powers_of = [&](const Row& row) {
    return each(less(math, row, largest), [&](const Element& x) { return math.apply(MathFunction::Exp, x); });
  };
  Row powers = powers_of(operands.row);
  const Element total = sum_of(math, powers);
  if (logarithm) return less(math, less(math, operands.reread, largest), math.apply(MathFunction::Log, total));
  if (&operands.reread != &operands.row) powers = powers_of(operands.reread);
  return each(powers, [&](const Element& x) { return math.div(x, total); });
}

Row normalize(const Node& node, const Arithmetic& math, RowOperands operands, bool centres) {
  const Element mean = centres ? mean_of(math, operands.row) : Element{};
  const auto centred = [&](const Row& row) { return centres ? less(math, row, mean) : row; };
  Row row = centred(operands.row);
  const Argument& given = node.arg("eps");
  const double eps = given.is_none() ? std::ldexp(2.0, -format_of(math.working()).precision) : given.real();
  const Element scale =
      math.apply(MathFunction::Rsqrt, math.add(mean_of(math, squares_of(math, row)), math.constant(eps)));
  if (&operands.reread != &operands.row) row = centred(operands.reread);
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = math.mul(row[i], scale);
    if (!operands.weight.empty()) row[i] = math.mul(row[i], operands.weight[i]);
    if (!operands.bias.empty()) row[i] = math.add(row[i], operands.bias[i]);
  }
  return row;
}

auto largest_in(const Row& row) { return std::ranges::max_element(row, {}, &Element::integer); }
auto smallest_in(const Row& row) { return std::ranges::min_element(row, {}, &Element::integer); }

}  // namespace

bool any_undecided(const Row& row) { return std::ranges::any_of(row, &Element::is_undecided); }

int64_t integer_sum(const RowPoint& p) {
  int64_t total = 0;
  for (const Element& x : p.operands.row) total = wrap_to(p.dtype, wrapping_add(total, x.integer));
  return total;
}

int64_t integer_product(const RowPoint& p) {
  int64_t total = 1;
  for (const Element& x : p.operands.row) total = wrap_to(p.dtype, wrapping_mul(total, x.integer));
  return total;
}

int64_t largest_integer(const RowPoint& p) { return largest_in(p.operands.row)->integer; }
int64_t smallest_integer(const RowPoint& p) { return smallest_in(p.operands.row)->integer; }
int64_t position_of_largest_integer(const RowPoint& p) { return largest_in(p.operands.row) - p.operands.row.begin(); }
int64_t position_of_smallest_integer(const RowPoint& p) { return smallest_in(p.operands.row) - p.operands.row.begin(); }

Element float_sum(const RowPoint& p) { return sum_of(p.math, p.operands.row); }
Element float_mean(const RowPoint& p) { return mean_of(p.math, p.operands.row); }
Element float_product(const RowPoint& p) { return p.math.product(p.operands.row); }
Element largest_float(const RowPoint& p) { return largest_of(p.operands.row); }
Element smallest_float(const RowPoint& p) { return Arithmetic::neg(largest_of(each(p.operands.row, Arithmetic::neg))); }
Element position_of_largest_float(const RowPoint& p) { return position_of_largest(p.operands.row); }
Element position_of_smallest_float(const RowPoint& p) {
  return position_of_largest(each(p.operands.row, Arithmetic::neg));
}

Element variance(const RowPoint& p) {
  const Argument& correction = p.node.arg("correction");
  return mean_of(p.math, squares_of(p.math, less(p.math, p.operands.reread, mean_of(p.math, p.operands.row))),
                 (correction.is_none() ? p.node.arg("unbiased") : correction).real());
}

Row running_sums(const RowPoint& p) {
  Row row = p.operands.row;
  Sum sum(p.math);
  Element total;
  for (Element& element : row) {
    if (is_float(p.dtype)) {
      sum.add(element);
      total = sum.result();
    } else {
      total = Element::of_integer(wrap_to(p.dtype, wrapping_add(total.integer, element.integer)))
                  .undecided_if(total.is_undecided() || element.is_undecided());
    }
    element = total;
  }
  return row;
}

Row softmax(const RowPoint& p) { return shifted_powers(p.math, p.operands, false); }
Row log_softmax(const RowPoint& p) { return shifted_powers(p.math, p.operands, true); }
Row layer_norm(const RowPoint& p) { return normalize(p.node, p.math, p.operands, true); }
Row rms_norm(const RowPoint& p) { return normalize(p.node, p.math, p.operands, false); }

Element dot(DType dtype, const Arithmetic& math, const Row& a, const Row& b) {
  if (!is_float(dtype)) {
    int64_t total = 0;
    for (size_t i = 0; i < a.size(); ++i) total = wrapping_add(total, wrapping_mul(a[i].integer, b[i].integer));
    return Element::of_integer(wrap_to(dtype, total)).undecided_if(any_undecided(a) || any_undecided(b));
  }
  Sum sum(math);
  for (size_t i = 0; i < a.size(); ++i) sum.add_product(a[i], b[i]);
  return as_result(sum.result(), dtype);
}

}  // namespace fuseproof::reference
