#include "oracle/reference/pointwise.h"

#include <algorithm>
#include <numbers>

#include "oracle/reference/cast.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }

template <class T>
bool holds(Op op, T a, T b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    default: return a >= b;
  }
}

Element compare_floats(Op op, const Element& a, const Element& b) {
  const Element result = Element::of_integer(holds(op, a.real, b.real) ? 1 : 0);
  if (a.is_nan() || b.is_nan() || (a.is_point() && b.is_point())) return result;
  const bool apart = a.high < b.low || b.high < a.low;
  const bool ends_agree = holds(op, a.low, b.high) == holds(op, a.high, b.low);
  return result.undecided_if(a.is_undecided() || b.is_undecided() ||
                             !(op == Op::Eq || op == Op::Ne ? apart : ends_agree));
}

Element choose(DType dtype, const Element& condition, const Element& if_true, const Element& if_false) {
  const Element& chosen = condition.integer != 0 ? if_true : if_false;
  const Element& other = condition.integer != 0 ? if_false : if_true;
  if (!condition.is_undecided()) return chosen;
  return is_float(dtype) ? hull(chosen, other) : chosen.undecided_if(true);
}

double sign_of(double x) { return static_cast<double>(x > 0) - static_cast<double>(x < 0); }
double floor_of(double x) { return std::floor(x); }
double ceil_of(double x) { return std::ceil(x); }
double trunc_of(double x) { return std::trunc(x); }
double nearest_even(double x) { return std::nearbyint(x); }

}  // namespace

PointwiseOp::PointwiseOp(const Node& node, DType computed)
    : node_(node), op_(node.op), dtype_(computed), math_(computed) {
  if (const Argument& mode = node.arg("rounding_mode"); !mode.is_none()) {
    truncates_ = mode.as<std::string>() == "trunc";
    if (!truncates_) op_ = Op::FloorDivide;
  }
}

Element PointwiseOp::constant_operand(size_t position) const {
  const Argument& number = node_.args[position];
  if (!number.is_number() || node_.info().params[position].kind == ParamKind::Int) return {};
  // As in PyTorch, a number that scales or shifts is not rounded to 16 bits. One that is compared or stored is.
  const bool stays_wide = op_ == Op::Add || op_ == Op::Sub || op_ == Op::Mul || op_ == Op::Div ||
                          op_ == Op::FloorDivide || op_ == Op::LeakyRelu;
  return literal(number, is_half(dtype_) && stays_wide ? DType::F32 : dtype_);
}

Element PointwiseOp::operator()(const Operands& x) const {
  switch (op_) {
    case Op::Where: return choose(dtype_, x[0], x[1], x[2]);
    case Op::MaskedFill: return choose(dtype_, x[1], x[2], x[0]);
    case Op::To:
    case Op::Clone:
    case Op::Contiguous: return x[0];
    case Op::Copy:
    case Op::Fill: return x[1];
    case Op::Zero: return {};
    default: break;
  }
  if (!is_float(dtype_)) return on_integers(x);
  return is_comparison(op_) ? compare_floats(op_, x[0], x[1]) : as_result(on_floats(x), dtype_);
}

Element PointwiseOp::on_integers(const Operands& x) const {
  if (op_ == Op::Div || op_ == Op::FloorDivide || op_ == Op::Remainder) {
    if (x[1].integer == 0) bad_input({}, "integer division by zero");
    saw_undecided_divisor_ = saw_undecided_divisor_ || x[1].is_undecided();
  }
  const int64_t result = integer_result(x[0].integer, x[1].integer, x[2].integer);
  return Element::of_integer(wrap_to(dtype_, result)).undecided_if(std::ranges::any_of(x, &Element::is_undecided));
}

int64_t PointwiseOp::integer_result(int64_t a, int64_t b, int64_t c) const {
  if (is_comparison(op_)) return holds(op_, a, b) ? 1 : 0;
  switch (op_) {
    case Op::Neg: return wrapping_mul(a, -1);
    case Op::Abs: return a < 0 ? wrapping_mul(a, -1) : a;
    case Op::Sign: return std::clamp<int64_t>(a, -1, 1);
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc: return a;
    case Op::Relu: return std::max<int64_t>(a, 0);
    case Op::Hardtanh:
    case Op::Clamp:
      if (!node_.args[1].is_none()) a = std::max(a, b);
      return node_.args[2].is_none() ? a : std::min(a, c);
    case Op::LogicalNot:
    case Op::BitwiseNot: return dtype_ == DType::Bool ? 1 - a : ~a;
    case Op::Add: return wrapping_add(a, wrapping_mul(b, c));
    case Op::Sub: return wrapping_add(a, wrapping_mul(wrapping_mul(b, c), -1));
    case Op::Mul: return wrapping_mul(a, b);
    case Op::Div: return truncated_quotient(a, b);
    case Op::FloorDivide: return floored_quotient(a, b);
    case Op::Remainder: return floored_remainder(a, b);
    case Op::Pow: return integer_power(a, b);
    case Op::Maximum: return std::max(a, b);
    case Op::Minimum: return std::min(a, b);
    case Op::LogicalAnd:
    case Op::BitwiseAnd: return a & b;
    case Op::LogicalOr:
    case Op::BitwiseOr: return a | b;
    case Op::BitwiseXor: return a ^ b;
    default: internal_error("the reference has no integer meaning for {}", node_.name());
  }
}

Element PointwiseOp::on_floats(const Operands& x) const {
  const auto& [a, b, c] = x;
  switch (op_) {
    case Op::Neg: return Arithmetic::neg(a);
    case Op::Abs: return Arithmetic::abs(a);
    case Op::Sign: return Arithmetic::step(a, sign_of);
    case Op::Floor: return Arithmetic::step(a, floor_of);
    case Op::Ceil: return Arithmetic::step(a, ceil_of);
    case Op::Trunc: return Arithmetic::step(a, trunc_of);
    case Op::Round: return round_to_decimals(a);
    case Op::Sqrt: return math_.sqrt(a);
    case Op::Reciprocal: return math_.div(math_.constant(1), a);
    case Op::Rsqrt: return math_.apply(MathFunction::Rsqrt, a);
    case Op::Exp: return math_.apply(MathFunction::Exp, a);
    case Op::Log: return math_.apply(MathFunction::Log, a);
    case Op::Sin: return math_.apply(MathFunction::Sin, a);
    case Op::Cos: return math_.apply(MathFunction::Cos, a);
    case Op::Tanh: return math_.apply(MathFunction::Tanh, a);
    case Op::Erf: return math_.apply(MathFunction::Erf, a);
    case Op::Sigmoid:
    case Op::Silu:
    case Op::Gelu: return activation(a);
    case Op::Relu: return Arithmetic::max(a, math_.constant(0));
    case Op::LeakyRelu: {
      if (a.low > 0) return a;
      Element scaled = a.high > 0 ? hull(math_.mul(a, b), a) : math_.mul(a, b);
      if (a.real > 0) scaled.real = a.real;
      return scaled;
    }
    case Op::Hardtanh:
    case Op::Clamp: {
      const Element raised = node_.args[1].is_none() ? a : Arithmetic::max(a, b);
      return node_.args[2].is_none() ? raised : Arithmetic::min(raised, c);
    }
    case Op::Add: return math_.add(a, c.real == 1 ? b : math_.mul(b, c));
    case Op::Sub: return math_.sub(a, c.real == 1 ? b : math_.mul(b, c));
    case Op::Mul: return math_.mul(a, b);
    case Op::Div: return quotient(a, b);
    case Op::FloorDivide: return math_.floor_divide(a, b);
    case Op::Remainder: return math_.remainder(a, b);
    case Op::Pow: return math_.pow(a, b);
    case Op::Maximum: return Arithmetic::max(a, b);
    case Op::Minimum: return Arithmetic::min(a, b);
    default: internal_error("the reference has no float meaning for {}", node_.name());
  }
}

/// Bounded through the usual decompositions.
Element PointwiseOp::activation(const Element& x) const {
  const Element one = math_.constant(1);
  if (op_ != Op::Gelu) {
    return math_.div(op_ == Op::Silu ? x : one, math_.add(one, math_.apply(MathFunction::Exp, Arithmetic::neg(x))));
  }
  // These constants are irrational, so the defined result uses them unrounded.
  const auto irrational = [&](double real) { return hull(Element::of_real(real), math_.constant(real)); };
  Element gate;
  if (node_.args[1].as<std::string>() == "tanh") {
    const Element inner = math_.add(x, math_.mul(irrational(0.044715), math_.mul(math_.square(x), x)));
    gate =
        math_.apply(MathFunction::Tanh, math_.mul(irrational(std::numbers::sqrt2 * std::numbers::inv_sqrtpi), inner));
  } else {
    gate = math_.apply(MathFunction::Erf, math_.mul(x, irrational(std::numbers::sqrt2 / 2)));
  }
  return math_.mul(math_.mul(math_.constant(0.5), x), math_.add(one, gate));
}

Element PointwiseOp::quotient(const Element& a, const Element& b) const {
  const Element exact = math_.div(a, b);
  // PyTorch truncates the rounded quotient, so that 1 / 0.1 is 10.
  return truncates_ ? Arithmetic::step(as_result(exact, dtype_), trunc_of) : exact;
}

Element PointwiseOp::round_to_decimals(const Element& x) const {
  const int64_t decimals = node_.args[1].integer();
  if (decimals == 0) return Arithmetic::step(x, nearest_even);
  const Element scale = math_.constant(std::pow(10.0, static_cast<double>(std::abs(decimals))));
  const Element scaled = rounded(decimals > 0 ? math_.mul(x, scale) : math_.div(x, scale), math_.working());
  const Element whole = Arithmetic::step(scaled, nearest_even);
  return decimals > 0 ? math_.div(whole, scale) : math_.mul(whole, scale);
}

}  // namespace fuseproof::reference
