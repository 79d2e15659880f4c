#include "oracle/reference/rows.h"

#include <algorithm>

#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

bool any_undecided(const Row& row) { return std::ranges::any_of(row, &Element::is_undecided); }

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

/// The first of the largest floats. It is decided if no other could overtake it, or tie with it from the left.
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

Element reduce_floats(const Node& node, const Arithmetic& math, const Row& row, const Row& reread) {
  switch (node.op) {
    case Op::Sum: return sum_of(math, row);
    case Op::Mean: return mean_of(math, row);
    case Op::Prod: return math.product(row);
    case Op::Amax: return largest_of(row);
    case Op::Amin: return Arithmetic::neg(largest_of(each(row, Arithmetic::neg)));
    default: {
      const Argument& correction = node.arg("correction");
      return mean_of(math, squares_of(math, less(math, reread, mean_of(math, row))),
                     (correction.is_none() ? node.arg("unbiased") : correction).real());
    }
  }
}

int64_t reduce_integers(Op op, DType dtype, const Row& row) {
  if (op == Op::Sum || op == Op::Any || op == Op::Prod || op == Op::All) {
    const bool adds = op == Op::Sum || op == Op::Any;
    int64_t total = adds ? 0 : 1;
    for (const Element& x : row)
      total = wrap_to(dtype, adds ? wrapping_add(total, x.integer) : wrapping_mul(total, x.integer));
    return total;
  }
  const auto found = op == Op::Amax || op == Op::Argmax ? std::ranges::max_element(row, {}, &Element::integer)
                                                        : std::ranges::min_element(row, {}, &Element::integer);
  return op == Op::Amax || op == Op::Amin ? found->integer : found - row.begin();
}

Row running_sums(DType dtype, const Arithmetic& math, Row row) {
  Sum sum(math);
  Element total;
  for (Element& element : row) {
    if (is_float(dtype)) {
      sum.add(element);
      total = sum.result();
    } else {
      total = Element::of_integer(wrap_to(dtype, wrapping_add(total.integer, element.integer)))
                  .undecided_if(total.is_undecided() || element.is_undecided());
    }
    element = total;
  }
  return row;
}

Row softmax(const Arithmetic& math, RowOperands operands, bool logarithm) {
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

Row normalize(const Node& node, const Arithmetic& math, RowOperands operands) {
  const Element mean = node.op == Op::LayerNorm ? mean_of(math, operands.row) : Element{};
  const auto centred = [&](const Row& row) { return node.op == Op::LayerNorm ? less(math, row, mean) : row; };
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

}  // namespace

Element reduce_row(const Node& node, DType dtype, const Arithmetic& math, RowOperands operands) {
  const Row& row = operands.row;
  if (!is_float(dtype))
    return Element::of_integer(reduce_integers(node.op, dtype, row)).undecided_if(any_undecided(row));
  if (node.op == Op::Argmax) return position_of_largest(row);
  if (node.op == Op::Argmin) return position_of_largest(each(row, Arithmetic::neg));
  return as_result(reduce_floats(node, math, row, operands.reread), dtype);
}

Row map_row(const Node& node, DType dtype, const Arithmetic& math, RowOperands operands) {
  Row result;
  if (node.op == Op::Cumsum) {
    result = running_sums(dtype, math, operands.row);
  } else if (node.op == Op::Softmax || node.op == Op::LogSoftmax) {
    result = softmax(math, operands, node.op == Op::LogSoftmax);
  } else {
    result = normalize(node, math, operands);
  }
  return is_float(dtype) ? each(result, [&](const Element& x) { return as_result(x, dtype); }) : result;
}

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
