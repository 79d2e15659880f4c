#include "oracle/reference/relax.h"

#include <algorithm>

#include "oracle/reference/cast.h"
#include "oracle/reference/relax_ranges.h"
#include "oracle/reference/relaxations.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

using enum Relaxation;

/// The gap between 1 and the next number of the dtype that `dtype` is computed in.
double epsilon_of(DType dtype) { return std::ldexp(2.0, -format_of(working_dtype(dtype)).precision); }

double own_epsilon_of(DType dtype) { return std::ldexp(2.0, -format_of(dtype).precision); }

double magnitude_of(const Element& x) { return std::max(std::abs(x.low), std::abs(x.high)); }

double magnitude_of(const Row& row) {
  double largest = 0;
  for (const Element& x : row) largest = std::max(largest, magnitude_of(x));
  return largest;
}

Element widened(const Element& x, DType dtype, double amount) {
  if (x.is_nan() || !std::isfinite(magnitude_of(x))) return x;
  if (!std::isfinite(amount)) return x.undecided_if(true);
  return as_result({0, x.real, x.low - amount, x.high + amount}, dtype);
}

Element widened_by_ulps(const Element& x, DType dtype, double ulps) {
  return widened(x, dtype, ulps * epsilon_of(dtype) * magnitude_of(x));
}

/// Widens by the gap between two neighbouring numbers of `dtype` itself, and not of its working dtype.
Element widened_by_a_rounding(const Element& x, DType dtype) {
  return widened(x, dtype,
                 own_epsilon_of(dtype) * std::max(magnitude_of(x), std::ldexp(1.0, format_of(dtype).min_exponent)));
}

Element or_else(const Element& strict, DType dtype, const Element& other) {
  return hull(strict, as_result(other, dtype));
}

/// `round` with decimals scales twice, and each time it may multiply by the reciprocal of a power of 10.
Element rounded_by_reciprocals(const Node& node, DType dtype, const Element& x) {
  const Arithmetic math(dtype);
  const auto power = [&](int64_t exponent) { return math.constant(std::pow(10.0, static_cast<double>(exponent))); };
  const int64_t decimals = node.arg("decimals").integer();
  const Element scaled = rounded(math.mul(x, power(decimals)), math.working());
  return math.mul(Arithmetic::step(scaled, [](double real) { return std::nearbyint(real); }), power(-decimals));
}

bool is_floored_division(const Node& node) {
  const Argument& mode = node.arg("rounding_mode");
  return node.op == Op::FloorDivide || (!mode.is_none() && mode.as<std::string>() == "floor");
}

/// What a `div` or a `reciprocal` gives where its quotient is computed as `quotient`.
Element from_quotient(const Node& node, DType dtype, const Element& quotient) {
  if (node.arg("rounding_mode").is_none()) return quotient;
  return Arithmetic::step(as_result(quotient, dtype), [](double real) { return std::trunc(real); });
}

/// PyTorch's CUDA kernels multiply by the reciprocal of a divisor that all elements share.
Element times_reciprocal(const Arithmetic& math, const Element& dividend, const Element& divisor) {
  return math.mul(dividend, math.div(math.constant(1), divisor));
}

/// Other compilers invert any divisor, and hold the reciprocal as they do every value of that dtype.
Element times_stored_reciprocal(const Profile& profile, DType dtype, const Element& dividend, const Element& divisor) {
  const Arithmetic math(dtype);
  return math.mul(dividend, in_range(profile, dtype, as_result(math.div(math.constant(1), divisor), dtype)));
}

/// Triton divides f32s with the instruction `div.full`, which errs by up to 2 ulp.
Element approximated(DType dtype, const Element& quotient) {
  return dtype == DType::F64 ? quotient : hull(quotient, widened_by_ulps(quotient, DType::F32, 2));
}

Element with_other_division(const Profile& profile, const Node& node, DType dtype, const PointOperands& x,
                            Element result) {
  const Arithmetic math(dtype);
  const bool divides = node.op == Op::Div && !is_floored_division(node);
  const auto allow = [&](const Element& quotient) {
    result = or_else(result, dtype, from_quotient(node, dtype, quotient));
  };
  if (profile.allows(ReciprocalDivision) && divides) allow(times_stored_reciprocal(profile, dtype, x[0], x[1]));
  if (profile.allows(InvertedDivisors) && divides && !node.args[1].is_value())
    allow(times_reciprocal(math, x[0], x[1]));
  if (profile.allows(ApproximateDivision) && divides) allow(approximated(dtype, math.div(x[0], x[1])));
  if (profile.allows(ApproximateDivision) && node.op == Op::Reciprocal)
    allow(approximated(dtype, math.div(math.constant(1), x[0])));
  return result;
}

Element with_other_mean(const Profile& profile, DType dtype, const Row& row, Element result) {
  const Arithmetic math(dtype, profile.spreads);
  Sum sum(math);
  for (const Element& term : row) sum.add(term);
  const Element count = math.constant(static_cast<double>(row.size()));
  if (profile.allows(InvertedDivisors) || profile.allows(ReciprocalDivision))
    result = or_else(result, dtype, times_reciprocal(math, sum.result(), count));
  if (profile.allows(ApproximateDivision))
    result = or_else(result, dtype, approximated(dtype, math.div(sum.result(), count)));
  return result;
}

/// Widens a scan of f16 or bf16 to allow for every partial sum being rounded.
void narrow_scan(DType dtype, const Row& row, Row& results) {
  Sum sum(Arithmetic::narrow(dtype));
  for (size_t i = 0; i < results.size(); ++i) {
    sum.add(rounded(row[i], dtype));
    results[i] = or_else(results[i], dtype, sum.result());
  }
}

struct Moments {
  double mean = 0;
  double deviation = 0;
  /// Welford's update loses a rounding of the largest element's size at each step.
  double drift = 0;
};

Moments moments_of(const Profile& profile, const Row& row, DType dtype) {
  const auto count = static_cast<double>(row.size());
  Moments moments;
  for (const Element& x : row) moments.mean += x.real / count;
  for (const Element& x : row)
    moments.deviation = std::hypot(moments.deviation, (x.real - moments.mean) / std::sqrt(count));
  const double roundings = std::min(count + 4, profile.spreads * (std::sqrt(count) + 4) / 4);
  moments.drift = roundings * epsilon_of(dtype) * magnitude_of(row);
  return moments;
}

/// A mean that is a product with a reciprocal is off by a rounding of its own size, as one that drifts is.
bool has_loose_mean(const Profile& profile) {
  return profile.allows(ShiftedMoments) || profile.allows(ReciprocalDivision);
}

/// A layer norm may also be computed as `x * scale - mean * scale`.
void shift_layer_norm(const Profile& profile, const Node& node, DType dtype, RowOperands operands, Row& results) {
  const Moments moments = moments_of(profile, operands.row, dtype);
  const double scale = 1 / std::sqrt((moments.deviation * moments.deviation) + node.arg("eps").real());
  for (size_t i = 0; i < results.size(); ++i) {
    const double normal = std::abs(operands.row[i].real - moments.mean) * scale;
    const double weight = operands.weight.empty() ? 1 : magnitude_of(operands.weight[i]);
    const double amount = (moments.drift * scale * (1 + normal) * weight) + std::numeric_limits<double>::denorm_min();
    // An infinite weight keeps only the sign of the difference, which the drift may change.
    const bool has_any_sign = std::isinf(weight) && normal <= moments.drift * scale;
    results[i] = widened_by_ulps(widened(results[i], dtype, amount), dtype, 1).undecided_if(has_any_sign);
  }
}

/// A compiler may replace some powers by roots or products, which are not quite the same. A root differs from `pow` at
/// minus infinity and -0.0, and a square overflows before its reciprocal underflows.
Element with_power_shortcut(DType dtype, const Element& base, const Element& exponent, const Element& strict) {
  const Arithmetic math(dtype);
  if (exponent.real == 0.5) return or_else(strict, dtype, math.sqrt(base));
  if (exponent.real == -0.5) return or_else(strict, dtype, math.apply(MathFunction::Rsqrt, base));
  if (exponent.real == -2) return or_else(strict, dtype, math.div(math.constant(1), math.square(base)));
  return strict;
}

/// A Python number may reach `pow` as an f32 or an f64, whatever the dtype of the base.
Element with_unrounded_exponent(DType dtype, const Element& base, double exponent, Element result) {
  for (const double held : {exponent, round_to(DType::F32, exponent)}) {
    if (dtype == DType::F64 || held == round_to(dtype, exponent)) continue;
    result =
        or_else(result, dtype, widened_by_ulps(Arithmetic(DType::F64).pow(base, Element::of_real(held)), dtype, 4));
  }
  return result;
}

/// Inductor does arithmetic on constants in Python, where a number is not rounded to f32.
Element with_unrounded_number(const Profile& profile, DType dtype, const Argument& number, const Element& strict) {
  if (!profile.allows(FoldedConstants) || dtype != DType::F32 || !number.is<double>()) return strict;
  return std::isfinite(strict.real) ? hull(strict, Element::of_real(number.real())) : strict;
}

/// Inductor's vector code takes `erf` from a polynomial, and `remainder` as `a - floor_divide(a, b) * b`.
Element with_vector_form(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  if (node.op == Op::Erf && dtype == DType::F32) return widened(strict, dtype, 8 * epsilon_of(dtype));
  if (node.op != Op::Remainder || !std::isfinite(magnitude_of(x[1]))) return strict;
  // Where the quotient is 0, nothing is subtracted.
  const Element quotient = Arithmetic(dtype).floor_divide(x[0], x[1]);
  return widened(strict, dtype, 4 * epsilon_of(dtype) * magnitude_of(quotient) * magnitude_of(x[1]));
}

Element with_loose_function(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  const double epsilon = epsilon_of(dtype);
  switch (node.op) {
    case Op::Sqrt: return widened_by_ulps(strict, dtype, 1);
    // PyTorch adds with the negated `alpha`, and an integer 0 has no negative.
    case Op::Sub:
      return x[2].real == 0 ? or_else(strict, dtype, Arithmetic(dtype).add(x[0], Arithmetic(dtype).mul(x[1], x[2])))
                            : strict;
    case Op::Pow:
      if (node.args[1].is_value()) return strict;
      return with_unrounded_exponent(dtype, x[0], node.args[1].real(), with_power_shortcut(dtype, x[0], x[1], strict));
    // The vectorised fmod gives NaN where the quotient overflows.
    case Op::Remainder:
      return strict.undecided_if(std::abs(x[0].real / x[1].real) > format_of(working_dtype(dtype)).largest / 4 &&
                                 x[1].real != 0);
      // The vectorised erf is a polynomial with a small absolute error, which gelu multiplies by its operand.
    case Op::Erf: return is_half(dtype) ? widened(strict, dtype, 8 * epsilon) : strict;
    case Op::Gelu: return widened(strict, dtype, 8 * epsilon * magnitude_of(x[0]));
    default: return strict;
  }
}

/// docs/numerics.md has the errors that were measured, which these cover.
Element with_polynomial(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  using enum Op;
  // XLA computes these two from exp(x + log(1 / 2)), and rounding that sum moves the power.
  if (node.op == Sinh || node.op == Cosh) return widened_by_ulps(strict, dtype, 4 + magnitude_of(x[0]));
  if (node.op == Log1p && dtype == DType::F64) return widened_by_ulps(strict, dtype, 128);
  // The error of the erf or the tanh within it is multiplied by half of the operand.
  if (node.op == Gelu) return widened(strict, dtype, 2 * epsilon_of(dtype) * magnitude_of(x[0]));
  constexpr std::array kApproximated = {Exp, Log, Tanh, Erf, Expm1, Log1p, Asin, Acos, Atan, Sigmoid, Silu, Rsqrt};
  if (std::ranges::count(kApproximated, node.op) == 0) return strict;
  // A term with a small coefficient underflows long before the result does.
  const double least = std::ldexp(epsilon_of(dtype), format_of(working_dtype(dtype)).min_exponent + 8);
  return widened(strict, dtype, std::max(4 * epsilon_of(dtype) * magnitude_of(strict), strict.real == 0 ? 0 : least));
}

/// These approximations are fitted to the function's whole range, so they keep no digit of a result near zero.
Element with_absolute_error(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  const double error = 6 * epsilon_of(dtype);
  if (node.op == Op::Silu) return widened(strict, dtype, error * magnitude_of(x[0]));
  const bool is_periodic = (node.op == Op::Sin || node.op == Op::Cos) && dtype == DType::F64;
  // A logarithm may have been fused into a softplus, which OpenVINO computes as a difference of its operand's size.
  if (node.op == Op::Log && x[0].real >= 1) {
    constexpr double kLargestExponent = 88;
    const double operand = std::clamp(-2 * std::log(x[0].real - 1), 0.0, kLargestExponent);
    return widened(strict, dtype, error + (operand * epsilon_of(dtype)));
  }
  return node.op == Op::Sigmoid || node.op == Op::Erf || is_periodic ? widened(strict, dtype, error) : strict;
}

/// A chain of these may be rearranged by the laws of the real numbers. Each link then costs another rounding, which for
/// a sum is one of its larger term, and a step that left the dtype's range may never happen. A step
/// that overflows only once it is rearranged is no rounding error, and stays wrong.
Element with_regrouping(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  using enum Op;
  constexpr std::array kAlgebraic = {Add, Sub, Mul, Div, Reciprocal, Sqrt, Rsqrt, Exp, Log, Pow};
  if (std::ranges::count(kAlgebraic, node.op) == 0 || !node.arg("rounding_mode").is_none()) return strict;
  const auto is_ordinary = [](const Element& e) { return std::isfinite(e.real) && e.real != 0; };
  const bool has_ordinary_operands = is_ordinary(x[0]) && (node.args.size() == 1 || is_ordinary(x[1]));
  if (node.op == Add || node.op == Sub) {
    const double larger = std::max(magnitude_of(x[0]), magnitude_of(x[1]) * std::abs(x[2].real));
    if (!has_ordinary_operands) return strict;
    return widened(strict, dtype, own_epsilon_of(dtype) * larger).undecided_if(std::isinf(strict.real));
  }
  const bool leaves_range = has_ordinary_operands && node.op != Log && (std::isinf(strict.real) || strict.real == 0);
  // exp(a) * exp(b) becomes exp(a + b), where rounding the sum moves the power.
  const double roundings = node.op == Exp && std::isfinite(x[0].real) ? 1 + magnitude_of(x[0]) : 1;
  return widened(strict, dtype, roundings * own_epsilon_of(dtype) * magnitude_of(strict)).undecided_if(leaves_range);
}

/// A later factor may be moved into an operand of a matrix product, whose terms and partial sums are then all rounded.
Element with_scaled_terms(const Profile& profile, DType dtype, const Row& a, const Row& b, const Element& strict) {
  double magnitudes = 0;
  for (size_t i = 0; i < a.size(); ++i) magnitudes += magnitude_of(a[i]) * magnitude_of(b[i]);
  const auto count = static_cast<double>(a.size());
  const double roundings = 2 + std::min(count / 2, profile.spreads * std::sqrt(count) / 8);
  return widened(strict, dtype, roundings * epsilon_of(dtype) * magnitudes);
}

/// A floor division may be computed as `floor(a / b)`, in place of Python's exact algorithm.
Element floor_of_rounded_quotient(DType dtype, const Element& a, const Element& b) {
  return Arithmetic::step(Arithmetic(dtype).div(a, b), [](double quotient) { return std::floor(quotient); });
}

/// Allows for an operator on f16 or bf16 that rounds each of its inner steps to 16 bits.
Element with_narrow_steps(const Node& node, DType dtype, const PointOperands& x, const Element& strict) {
  const Arithmetic math(dtype);
  if (node.op == Op::Rsqrt || node.op == Op::Pow) return widened_by_a_rounding(strict, dtype);
  if (is_floored_division(node)) return or_else(strict, dtype, Arithmetic::narrow(dtype).floor_divide(x[0], x[1]));
  if ((node.op != Op::Add && node.op != Op::Sub) || x[2].real == 1) return strict;
  const Element term = rounded(math.mul(x[1], x[2]), dtype);
  return or_else(strict, dtype, node.op == Op::Add ? math.add(x[0], term) : math.sub(x[0], term));
}

}  // namespace

Conversion cast_under(const Profile& profile, const Node& node) {
  // A sum skips its cast where its axes are not neighbours in memory, whose layout the target chooses.
  const bool skips_cast = node.op == Op::Mean || (node.op == Op::Sum && node.arg("dim").integers().size() > 1);
  return profile.allows(DroppedCasts) || (profile.allows(UncastMeans) && skips_cast) ? promote : cast;
}

Element relaxed_result(const Profile& profile, DType dtype, Element strict) {
  strict = after_underflow(profile, dtype, strict);
  if (!profile.allows(UnsignedZeros) || !is_float(dtype)) return strict;
  if (strict.low == 0) strict.low = -0.0;
  if (strict.high == 0) strict.high = 0.0;
  return strict;
}

Element relaxed_scalar(const Profile& profile, DType dtype, const Argument& number, const Element& strict) {
  if (profile.allows(RoundedScalars) && is_half(dtype)) return hull(strict, rounded(strict, dtype));
  // A number is held in the working dtype, where it may be subnormal although no f16 is.
  return in_range(profile, is_half(dtype) ? DType::F32 : dtype, with_unrounded_number(profile, dtype, number, strict));
}

Element relaxed_pointwise(const Profile& profile, const Node& node, DType dtype, const PointOperands& x,
                          const Element& strict) {
  Element result = strict;
  if (profile.allows(Reciprocals) && node.op == Op::Round)
    result = or_else(result, dtype, rounded_by_reciprocals(node, dtype, x[0]));
  if (profile.allows(RoundedQuotients) && is_floored_division(node))
    result = or_else(result, dtype, floor_of_rounded_quotient(dtype, x[0], x[1]));
  if (profile.allows(ReciprocalDivision) && is_floored_division(node))
    result = result.undecided_if(may_be_flushed(profile, dtype, Arithmetic(dtype).div(Element::of_real(1), x[1])));
  if (node.op == Op::Div || node.op == Op::Reciprocal) result = with_other_division(profile, node, dtype, x, result);
  if (profile.allows(NarrowSteps) && is_half(dtype)) result = with_narrow_steps(node, dtype, x, result);
  if (profile.allows(LooseFunctions)) result = with_loose_function(node, dtype, x, result);
  if (profile.allows(VectorForms)) result = with_vector_form(node, dtype, x, result);
  if (profile.allows(Polynomials)) result = with_polynomial(node, dtype, x, result);
  if (profile.allows(AbsoluteErrors)) result = with_absolute_error(node, dtype, x, result);
  if (profile.allows(Regrouping)) result = with_regrouping(node, dtype, x, result);
  return relaxed_result(profile, dtype, result).undecided_if(is_unspecified(profile, node, dtype, x));
}

Element relaxed_reduction(const Profile& profile, const Node& node, DType dtype, const Row& row,
                          const Element& strict) {
  Element result = strict;
  if (profile.allows(NarrowAccumulation) && node.op == Op::Prod && is_half(dtype))
    result = or_else(result, dtype, Arithmetic::narrow(dtype).product(row));
  if (node.op == Op::Mean && !profile.relaxations.empty()) result = with_other_mean(profile, dtype, row, result);
  if (node.op == Op::Var && profile.allows(ReciprocalDivision)) result = widened_by_ulps(result, dtype, 1);
  if (has_loose_mean(profile) && node.op == Op::Var) {
    const Moments moments = moments_of(profile, row, dtype);
    // A variance's correction can scale the error up by as much as the count.
    const double factor = moments.deviation > 0 ? std::abs(strict.real) / (moments.deviation * moments.deviation) : 1;
    result = widened(result, dtype, moments.drift * (moments.deviation + moments.drift) * factor);
  }

  return relaxed_result(profile, dtype, result);
}

Element relaxed_dot(const Profile& profile, DType dtype, const Row& a, const Row& b, Element strict) {
  if (profile.allows(Regrouping) && is_float(dtype)) strict = with_scaled_terms(profile, dtype, a, b, strict);
  if (!profile.allows(NarrowProducts) || !is_half(dtype)) return relaxed_result(profile, dtype, strict);
  // A product that overflows 16 bits is no rounding error, and stays wrong.
  const double least_normal = std::ldexp(1.0, format_of(dtype).min_exponent);
  double total = 0;
  double root_of_squares = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double error = own_epsilon_of(dtype) / 2 * std::max(magnitude_of(a[i]) * magnitude_of(b[i]), least_normal);
    total += error;
    root_of_squares = std::hypot(root_of_squares, error);
  }
  return relaxed_result(profile, dtype, widened(strict, dtype, std::fmin(total, profile.spreads * root_of_squares)));
}

Row relaxed_row(const Profile& profile, const Node& node, DType dtype, RowOperands operands, Row strict) {
  if (!is_float(dtype) || profile.relaxations.empty()) return strict;
  if (has_loose_mean(profile) && node.op == Op::LayerNorm) shift_layer_norm(profile, node, dtype, operands, strict);
  if (profile.allows(NarrowScans) && node.op == Op::Cumsum && is_half(dtype)) narrow_scan(dtype, operands.row, strict);
  for (Element& result : strict) {
    if (profile.allows(NarrowSteps) && is_half(dtype)) {
      // The powers, their sum and its logarithm may each be rounded.
      const double logarithm = std::log(static_cast<double>(strict.size()));
      if (node.op == Op::Softmax) result = widened_by_a_rounding(result, dtype);
      if (node.op == Op::LogSoftmax)
        result = widened(result, dtype, own_epsilon_of(dtype) * (1 + logarithm + magnitude_of(result)));
    }
    if (profile.allows(ReciprocalDivision) && (node.op == Op::RmsNorm || node.op == Op::Softmax))
      result = widened_by_ulps(result, dtype, 2);
    // Without AVX-512, the exponential of ONNX Runtime's softmax has no subnormal results.
    if (profile.allows(Polynomials) && node.op == Op::Softmax) {
      const double least_normal = std::ldexp(1.0, format_of(working_dtype(dtype)).min_exponent);
      result = widened(widened_by_ulps(result, dtype, 8), dtype, least_normal);
    }
    if (profile.allows(Polynomials) && node.op == Op::LogSoftmax)
      result = widened(result, dtype, 8 * epsilon_of(dtype));
    result = relaxed_result(profile, dtype, result);
  }
  return strict;
}

Row relaxed_creation(const Profile& profile, const Node& node, DType dtype, Row strict) {
  if (node.op == Op::Full || node.op == Op::FullLike) {
    for (Element& x : strict) x = with_unrounded_number(profile, dtype, node.args[1], x);
  }
  if (node.op != Op::Arange || !profile.allows(NarrowSteps) || !is_float(dtype)) return strict;
  // The first element of each vector is rounded, and the others are counted from it.
  const double step = strict.size() > 1
                          ? std::abs(strict.back().real - strict.front().real) / static_cast<double>(strict.size() - 1)
                          : 0;
  const bool is_exact = std::ranges::all_of(strict, [&](const Element& x) {
    return x.is_point() && x.real == std::trunc(x.real) && std::abs(x.real) <= 1 / own_epsilon_of(dtype);
  });
  constexpr double kWidestVector = 64;
  for (Element& x : strict)
    x = is_exact ? x : widened(x, dtype, own_epsilon_of(dtype) * (magnitude_of(x) + (kWidestVector * step)) / 2);
  return strict;
}

Element relaxed_total(const Profile& profile, const Node& node, DType dtype, const Element& old, const Row& terms,
                      const Element& strict) {
  if (!profile.allows(NarrowAccumulation) || !is_half(dtype)) return relaxed_result(profile, dtype, strict);
  const Arithmetic math = Arithmetic::narrow(dtype);
  const Element alpha = node.op == Op::IndexAdd ? literal(node.arg("alpha"), dtype) : math.constant(1);
  Sum sum(math);
  sum.add(rounded(old, dtype));
  for (const Element& term : terms) sum.add(as_result(Arithmetic(dtype).mul(term, alpha), dtype));
  return relaxed_result(profile, dtype, or_else(strict, dtype, sum.result()));
}

}  // namespace fuseproof::reference
