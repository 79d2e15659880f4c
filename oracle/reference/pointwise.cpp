#include "oracle/reference/pointwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "oracle/reference/cast.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

double nearest_even(double x) { return std::nearbyint(x); }

bool has_rounding_mode(const Node& div, std::string_view mode) {
  return !div.args[2].is_none() && div.args[2].as<std::string>() == mode;
}

}  // namespace

Element compare_floats(const Point& p, bool (*holds)(double, double), bool is_equality) {
  const Element& a = p.a;
  const Element& b = p.b;
  const Element result = Element::of_integer(holds(a.real, b.real) ? 1 : 0);
  if (a.is_nan() || b.is_nan() || (a.is_point() && b.is_point())) return result;
  const bool apart = a.high < b.low || b.high < a.low;
  const bool ends_agree = holds(a.low, b.high) == holds(a.high, b.low);
  return result.undecided_if(a.is_undecided() || b.is_undecided() || !(is_equality ? apart : ends_agree));
}

Element choose(DType dtype, const Element& condition, const Element& if_true, const Element& if_false) {
  const Element& chosen = condition.integer != 0 ? if_true : if_false;
  const Element& other = condition.integer != 0 ? if_false : if_true;
  if (!condition.is_undecided()) return chosen;
  return is_float(dtype) ? hull(chosen, other) : chosen.undecided_if(true);
}

double sign_of(double x) { return static_cast<double>(x > 0) - static_cast<double>(x < 0); }

Element times_alpha(const Point& p) { return p.c.real == 1 ? p.b : p.math.mul(p.b, p.c); }

int64_t integer_quotient(const IntegerPoint& p) {
  return has_rounding_mode(p.node, "floor") ? floored_quotient(p.a, p.b) : truncated_quotient(p.a, p.b);
}

Element float_quotient(const Point& p) {
  if (has_rounding_mode(p.node, "floor")) return p.math.floor_divide(p.a, p.b);
  const Element exact = p.math.div(p.a, p.b);
  if (!has_rounding_mode(p.node, "trunc")) return exact;
  // PyTorch truncates the rounded quotient, so that 1 / 0.1 is 10.
  return Arithmetic::step(as_result(exact, p.dtype), [](double x) { return std::trunc(x); });
}

int64_t clamp_integer(const IntegerPoint& p) {
  const int64_t raised = p.node.args[1].is_none() ? p.a : std::max(p.a, p.b);
  return p.node.args[2].is_none() ? raised : std::min(raised, p.c);
}

Element clamp_float(const Point& p) {
  const Element raised = p.node.args[1].is_none() ? p.a : Arithmetic::max(p.a, p.b);
  return p.node.args[2].is_none() ? raised : Arithmetic::min(raised, p.c);
}

Element round_to_decimals(const Point& p) {
  const Arithmetic& math = p.math;
  const int64_t decimals = p.node.args[1].integer();
  if (decimals == 0) return Arithmetic::step(p.a, nearest_even);
  const Element scale = math.constant(std::pow(10.0, static_cast<double>(std::abs(decimals))));
  const Element scaled = rounded(decimals > 0 ? math.mul(p.a, scale) : math.div(p.a, scale), math.working());
  const Element whole = Arithmetic::step(scaled, nearest_even);
  return decimals > 0 ? math.div(whole, scale) : math.mul(whole, scale);
}

Element leaky_relu(const Point& p) {
  if (p.a.low > 0) return p.a;
  Element scaled = p.a.high > 0 ? hull(p.math.mul(p.a, p.b), p.a) : p.math.mul(p.a, p.b);
  if (p.a.real > 0) scaled.real = p.a.real;
  return scaled;
}

Element with_slack(const Point& p) {
  Element x = p.a;
  if (!is_float(p.dtype)) return x;
  // This runs for each element, so the arguments are not looked up by name.
  const Argument& roundings = p.node.args[2];
  const Argument& narrow_roundings = p.node.args[3];
  const Argument& only_if_finite = p.node.args[4];
  if (!std::isfinite(x.low) || !std::isfinite(x.high)) return x.undecided_if(only_if_finite.as<bool>());
  const double magnitude = std::max(std::abs(p.b.low), std::abs(p.b.high));
  const auto slack_of = [&](const Argument& count, DType dtype) {
    const FloatFormat format = format_of(dtype);
    const double unit = std::max(magnitude, bits::power_of_two(format.min_exponent));
    return count.real() * (unit * bits::power_of_two(1 - format.precision));
  };
  double slack = slack_of(roundings, working_dtype(p.dtype));
  if (is_half(p.dtype)) slack += slack_of(narrow_roundings, p.dtype);
  if (!std::isfinite(slack)) return x.undecided_if(true);
  if (magnitude > 0 && slack > 0) x = as_result({0, x.real, x.low - slack, x.high + slack}, p.dtype);
  if (x.low == 0) x.low = -0.0;
  if (x.high == 0) x.high = 0.0;
  return x;
}

Element over_one_plus_exp(const Point& p, const Element& numerator) {
  return p.math.div(numerator, p.math.add(p.math.constant(1), p.math.apply(MathFunction::Exp, Arithmetic::neg(p.a))));
}

// It is defined as `x * sigmoid(x)`, and PyTorch computes it with one division. The two round differently.
Element silu(const Point& p) {
  const Element sigmoid = as_result(over_one_plus_exp(p, p.math.constant(1)), working_dtype(p.dtype));
  return hull(over_one_plus_exp(p, p.a), p.math.mul(p.a, sigmoid));
}

Element gelu(const Point& p) {
  const Arithmetic& math = p.math;
  const Element& x = p.a;
  // These constants are irrational, so the defined result uses them unrounded.
  const auto irrational = [&](double real) { return hull(Element::of_real(real), math.constant(real)); };
  Element gate;
  if (p.node.args[1].as<std::string>() == "tanh") {
    const Element inner = math.add(x, math.mul(irrational(0.044715), math.mul(math.square(x), x)));
    gate = math.apply(MathFunction::Tanh, math.mul(irrational(std::numbers::sqrt2 * std::numbers::inv_sqrtpi), inner));
  } else {
    gate = math.apply(MathFunction::Erf, math.mul(x, irrational(std::numbers::sqrt2 / 2)));
  }
  return math.mul(math.mul(math.constant(0.5), x), math.add(math.constant(1), gate));
}

}  // namespace fuseproof::reference
