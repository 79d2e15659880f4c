#include "oracle/reference/bounds.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "oracle/reference/scalar.h"

namespace fuseproof::reference {
namespace {

double below(double real) { return std::nextafter(real, -kInfinity); }
double above(double real) { return std::nextafter(real, kInfinity); }

/// Returns the bound that spans two possible results. No interval holds both a NaN and a number, so that is undecided.
Element spanning(double real, double a, double b) {
  if (std::isnan(a) != std::isnan(b)) return Element::undecided_real(real);
  return {0, real, lesser(a, b), greater(a, b)};
}

/// Bounds a function that is monotone in each argument, and so has its extremes at the corners of the operands' bounds.
/// `function` gives the bound at one corner.
template <class Function>
Element over_corners(double real, const Element& a, const Element& b, const Function& function) {
  if (a.is_wild() || b.is_wild()) return Element::undecided_real(real);
  Element bound = function(a.low, b.low);
  if (ordered_below(b.low, b.high)) bound = hull(bound, function(a.low, b.high));
  if (ordered_below(a.low, a.high)) bound = hull(hull(bound, function(a.high, b.low)), function(a.high, b.high));
  bound.real = real;
  return bound;
}

/// Widens a double result that missed the exact one by `residual`, so that the bound holds both.
Element with_residual(double result, double residual) {
  if (!std::isfinite(result)) return Element::of_real(result);
  return {0, result, residual < 0 ? below(result) : result, residual > 0 ? above(result) : result};
}

/// Has the sign of what rounding took from `x * y`. A tiny product is scaled up first, or that would itself underflow.
double residual_of_product(double x, double y) {
  const double product = x * y;
  const double scale = std::abs(product) < 0x1p-900 ? 0x1p128 : 1;
  return std::abs(x) < std::abs(y) ? std::fma(x * scale, y, -product * scale)
                                   : std::fma(x, y * scale, -product * scale);
}

Element round_ends(const Element& element, DType dtype) {
  return {0, element.real, round_to(dtype, element.low), round_to(dtype, element.high)};
}

struct MathInfo {
  double (*exact)(double);
  double ulps;  ///< The largest error that the CUDA programming guide lists for f32 or f64, and at least 2 for glibc.
  double least;
  double most;
};

MathInfo info_of(MathFunction function) {
  switch (function) {
    case MathFunction::Exp: return {[](double x) { return std::exp(x); }, 2, 0.0, kInfinity};
    case MathFunction::Log: return {[](double x) { return std::log(x); }, 2, -kInfinity, kInfinity};
    case MathFunction::Sin: return {[](double x) { return std::sin(x); }, 2, -1, 1};
    case MathFunction::Cos: return {[](double x) { return std::cos(x); }, 2, -1, 1};
    case MathFunction::Tanh: return {[](double x) { return std::tanh(x); }, 2, -1, 1};
    case MathFunction::Erf: return {[](double x) { return std::erf(x); }, 2, -1, 1};
    case MathFunction::Expm1: return {[](double x) { return std::expm1(x); }, 2, -1, kInfinity};
    case MathFunction::Log1p: return {[](double x) { return std::log1p(x); }, 2, -kInfinity, kInfinity};
    case MathFunction::Asin: return {[](double x) { return std::asin(x); }, 2, -kInfinity, kInfinity};
    case MathFunction::Acos: return {[](double x) { return std::acos(x); }, 2, 0.0, kInfinity};
    case MathFunction::Atan: return {[](double x) { return std::atan(x); }, 2, -kInfinity, kInfinity};
    case MathFunction::Sinh: return {[](double x) { return std::sinh(x); }, 3, -kInfinity, kInfinity};
    case MathFunction::Cosh: return {[](double x) { return std::cosh(x); }, 2, 1, kInfinity};
    default: return {[](double x) { return 1 / std::sqrt(x); }, 2, -kInfinity, kInfinity};
  }
}

/// The power of two of the lowest set bit of a finite number other than 0.
int lowest_bit(double real) {
  const auto bits = std::bit_cast<uint64_t>(real);
  const int exponent = std::max(static_cast<int>((bits >> 52) & 0x7FF), 1);
  return exponent - 1075 + std::countr_zero(bits | (uint64_t{1} << 52));
}

/// Higham's gamma bounds the relative error of `roundings` roundings in a row.
double gamma(int64_t roundings, DType working) {
  const double total = static_cast<double>(roundings) * bits::power_of_two(-format_of(working).precision);
  return total < 0.5 ? total / (1 - total) : kInfinity;
}

}  // namespace

Element hull(const Element& a, const Element& b) {
  if (a.is_nan() != b.is_nan()) return Element::undecided_real(a.real);
  return {0, a.real, lesser(a.low, b.low), greater(a.high, b.high)};
}

[[gnu::flatten]] Element as_result(const Element& element, DType dtype) {
  if (is_held_exactly(element, dtype)) return element;
  const Element defined = Element::of_real(round_to(dtype, element.real));
  return hull(defined, is_half(dtype) ? hull(element, round_ends(element, dtype)) : element);
}

[[gnu::flatten]] Element rounded(const Element& element, DType dtype) {
  if (is_held_exactly(element, dtype)) return element;
  // From f64, a 16-bit float may be reached directly or, as PyTorch does, by way of f32.
  Element stepwise = round_ends(round_ends(element, working_dtype(dtype)), dtype);
  stepwise.real = round_to(dtype, round_to(working_dtype(dtype), element.real));
  return hull(stepwise, round_ends(element, dtype));
}

Arithmetic::Arithmetic(DType dtype, double spreads) : working_(working_dtype(dtype)), spreads_(spreads) {}

Arithmetic Arithmetic::narrow(DType dtype) {
  Arithmetic math(dtype);
  math.working_ = dtype;
  return math;
}

Element Arithmetic::constant(double real) const { return Element::of_real(round_to(working_, real)); }

Element Arithmetic::neg(const Element& x) { return {0, -x.real, -x.high, -x.low}; }

Element Arithmetic::abs(const Element& x) {
  Element result = spanning(std::abs(x.real), std::abs(x.low), std::abs(x.high));
  if (x.may_be_zero()) result.low = 0;
  return result.undecided_if(x.is_undecided());
}

Element Arithmetic::max(const Element& a, const Element& b) {
  const double real = std::isnan(b.real) || a.real < b.real ? b.real : a.real;
  if (a.is_nan() || b.is_nan()) return {0, real, kNan, kNan};
  Element result{0, real, greater(a.low, b.low), greater(a.high, b.high)};
  if (result.low == 0 && ((a.may_be_zero() && std::signbit(a.low)) || (b.may_be_zero() && std::signbit(b.low))))
    result.low = -0.0;
  return result.undecided_if(a.is_undecided() || b.is_undecided());
}

Element Arithmetic::min(const Element& a, const Element& b) { return neg(max(neg(a), neg(b))); }

Element Arithmetic::step(const Element& x, double (*function)(double)) {
  return spanning(function(x.real), function(x.low), function(x.high)).undecided_if(x.is_undecided());
}

[[gnu::flatten]] Element Arithmetic::add(const Element& a, const Element& b) const {
  return over_corners(a.real + b.real, a, b, [&](double x, double y) {
    const double sum = x + y;
    if (working_ == DType::F64) return Element::of_real(sum);
    // An operand may be an unrounded product, so the double sum need not be exact. Knuth's two-sum says how far off.
    const double from_y = sum - x;
    return round_ends(with_residual(sum, (x - (sum - from_y)) + (y - from_y)), working_);
  });
}

[[gnu::flatten]] Element Arithmetic::mul(const Element& a, const Element& b) const {
  // A product of two f32s is exact in a double, so one that the working dtype also holds needs no bound.
  const Element plain = Element::of_real(a.real * b.real);
  if (is_held_exactly(a, DType::F32) && is_held_exactly(b, DType::F32) && is_held_exactly(plain, working_))
    return plain;
  const bool hides_nan = (std::isinf(a.low) && b.may_be_zero() && !b.is_point()) ||
                         (std::isinf(b.low) && a.may_be_zero() && !a.is_point());
  const auto corner = [&](double x, double y) {
    const double product = x * y;
    Element exact = with_residual(product, residual_of_product(x, y));
    if (std::isinf(product) && std::isfinite(x) && std::isfinite(y)) {
      exact = spanning(product, product, std::copysign(std::numeric_limits<double>::max(), product));
    }
    return hull(exact, round_ends(exact, working_));
  };
  return over_corners(a.real * b.real, a, b, corner).undecided_if(hides_nan);
}

Element Arithmetic::square(const Element& x) const { return mul(abs(x), abs(x)); }

Element Arithmetic::div(const Element& a, const Element& b) const {
  const bool crosses_pole = b.may_be_zero() && (ordered_below(b.low, b.high) || (a.may_be_zero() && !a.is_point()));
  const auto corner = [&](double x, double y) { return Element::of_real(round_to(working_, x / y)); };
  return over_corners(a.real / b.real, round_ends(a, working_), round_ends(b, working_), corner)
      .undecided_if(crosses_pole);
}

Element Arithmetic::sqrt(const Element& x) const {
  const Element held = round_ends(x, working_);
  return round_ends(spanning(std::sqrt(x.real), std::sqrt(held.low), std::sqrt(held.high)), working_)
      .undecided_if(x.is_wild());
}

/// Widens by a library's error. The f64 case adds that of our own library, which computed the ends.
Element Arithmetic::with_ulps(Element element, double ulps) const {
  const FloatFormat format = format_of(working_);
  const auto widened = [&](double end, double direction) {
    if (std::isnan(end)) return end;
    const double finite = std::clamp(end, -2 * format.largest, 2 * format.largest);
    if (std::isinf(finite)) return end;
    const int exponent = finite == 0 ? format.min_exponent : std::max(std::ilogb(finite), format.min_exponent);
    const double moved =
        finite + (direction * std::ldexp(ulps + (working_ == DType::F64 ? 2.5 : 0.5), exponent - format.precision + 1));
    // No library changes the sign of a result.
    return round_to(working_, std::signbit(moved) == std::signbit(end) ? moved : std::copysign(0.0, end));
  };
  if (element.is_undecided()) return element;
  return {0, element.real, widened(element.low, -1), widened(element.high, 1)};
}

Element Arithmetic::periodic(MathFunction function, const Element& x) {
  const auto exact = info_of(function).exact;
  Element result = spanning(exact(x.real), exact(x.low), exact(x.high));
  if (x.is_point()) return result;
  if (x.high - x.low >= std::numbers::pi / 2) return {0, result.real, -1, 1};
  // Within a quarter turn there is at most one extreme, where the slope changes sign.
  const auto slope = [&](double at) { return function == MathFunction::Sin ? std::cos(at) : -std::sin(at); };
  if (slope(x.low) >= 0 && slope(x.high) <= 0) result.high = 1;
  if (slope(x.low) <= 0 && slope(x.high) >= 0) result.low = -1;
  return result;
}

Element Arithmetic::apply(MathFunction function, const Element& x) const {
  const MathInfo info = info_of(function);
  const Element held = round_ends(x, working_);
  const double real = info.exact(x.real);
  if (held.is_wild() || (function == MathFunction::Rsqrt && std::signbit(held.low) && held.high >= 0 &&
                         ordered_below(held.low, held.high))) {
    return Element::undecided_real(real);
  }
  const auto at = [&](double end) { return end == x.real && end != 0 ? real : info.exact(end); };
  const bool is_periodic = function == MathFunction::Sin || function == MathFunction::Cos;
  const Element exact = is_periodic ? periodic(function, held) : spanning(real, at(held.low), at(held.high));
  // C and CUDA both fix the results at zero and the infinities, and log(1).
  const bool is_special =
      held.is_point() && (held.low == 0 || std::isinf(held.low) || (function == MathFunction::Log && held.low == 1));
  const bool is_an_angle = function == MathFunction::Acos || (function == MathFunction::Atan && std::isinf(held.low));
  // The ends may lie on either side of all that an inverse sine takes.
  if (exact.is_nan() && held.may_be_zero()) return Element::undecided_real(real);
  if ((is_special && !is_an_angle) || exact.is_nan() || exact.is_undecided()) return exact;
  const Element wide = with_ulps(exact, info.ulps);
  return {0, real, greater(wide.low, info.least), lesser(wide.high, info.most)};
}

Element Arithmetic::pow(const Element& base, const Element& exponent) const {
  constexpr double kPowUlps = 4;
  const Element x = round_ends(base, working_);
  const Element y = round_ends(exponent, working_);
  const double real = std::pow(base.real, exponent.real);
  // Left of zero the sign and the NaNs depend on whether the exponent is whole. At zero there may be a pole.
  if (std::signbit(x.low) && !x.is_nan() && !y.is_point()) return Element::undecided_real(real);
  if (!x.is_point() && x.may_be_zero() && y.low < 0) return Element::undecided_real(real);
  // pow(1, NaN) and pow(NaN, 0) are 1.
  if ((y.is_nan() && !x.is_point()) || (x.is_nan() && !y.is_point())) return Element::undecided_real(real);

  Element exact = over_corners(real, x, y, [](double a, double b) { return Element::of_real(std::pow(a, b)); });
  if (x.low < 0 && x.high >= 0) exact = hull(exact, Element::of_real(std::pow(0.0, y.low)));
  const auto is_special = [](const Element& e) { return e.is_point() && (e.low == 0 || std::isinf(e.low)); };
  return is_special(x) || is_special(y) ? exact : with_ulps(exact, kPowUlps);
}

Element Arithmetic::floor_divide(const Element& a, const Element& b) const {
  const double real = floored_quotient(a.real, b.real, DType::F64);
  if (b.may_be_zero()) return {0, real, div(a, b).low, div(a, b).high};
  const Element exact = over_corners(real, round_ends(a, working_), round_ends(b, working_), [](double x, double y) {
    return Element::of_real(floored_quotient(x, y, DType::F64));
  });
  // The usual algorithm rounds three times and then goes to the nearest integer, which is exact for small quotients.
  const double exact_below = std::ldexp(1.0, format_of(working_).precision - 4);
  if (std::max(std::abs(exact.low), std::abs(exact.high)) < exact_below || exact.is_nan()) return exact;
  const Element wide = with_ulps(exact, 4);
  return {0, real, wide.low - 1, wide.high + 1};
}

Element Arithmetic::remainder(const Element& a, const Element& b) const {
  const Element x = round_ends(a, working_);
  const Element y = round_ends(b, working_);
  Element result = over_corners(floored_remainder(a.real, b.real, DType::F64), x, y, [&](double p, double q) {
    return Element::of_real(floored_remainder(p, q, working_));
  });
  if (x.is_point() && y.is_point()) return result;
  if (result.low == 0) result.low = -0.0;
  if (result.high == 0) result.high = 0.0;
  return result.undecided_if(y.may_be_zero() || !floor_divide(x, y).is_point());
}

Element Arithmetic::product(std::span<const Element> factors) const {
  const Arithmetic wide(DType::F64);
  const FloatFormat format = format_of(working_);
  Element total = Element::of_real(1);
  // Some order of the factors has each of these two as a partial product, and overflows or underflows if it does.
  double largest = 1;
  double smallest = 1;
  double odd_part = 1;
  for (const Element& factor : factors) {
    total = wide.mul(total, factor);
    const Element size = abs(factor);
    if (size.is_point() && (size.low == 0 || !std::isfinite(size.low))) continue;
    largest *= std::max(size.high, 1.0);
    smallest *= std::min(size.low, 1.0);
    odd_part *= size.is_point() ? std::ldexp(size.low, -lowest_bit(size.low)) : kInfinity;
  }
  if (largest > format.largest / 2 || smallest < std::ldexp(2.0, format.min_exponent))
    return Element::undecided_real(total.real);
  if (odd_part < std::ldexp(1.0, format.precision) || total.is_wild() ||
      (total.is_point() && (total.low == 0 || !std::isfinite(total.low)))) {
    return total;
  }
  const double error = gamma(std::ssize(factors) + 1, working_);
  return round_ends(
      {0, total.real, total.low - (error * std::abs(total.low)), total.high + (error * std::abs(total.high))},
      working_);
}

void Sum::End::add(double term) {
  if (term == 0) return;
  total += term;
  magnitude += std::abs(term);
  finest_bit = std::min(finest_bit, lowest_bit(term));
}

double Sum::error_of(const End& end) const {
  const FloatFormat format = format_of(math_.working());
  const int least_bit = format.min_exponent - format.precision + 1;
  // The sum is exact in any order if the magnitudes add up to at most 2^precision times the finest bit. Every partial
  // sum is then a multiple of that bit which the working dtype can hold.
  constexpr int kLargestExponent = std::numeric_limits<double>::max_exponent - 1;
  if (end.magnitude == 0 ||
      (end.finest_bit >= least_bit &&
       end.magnitude <= bits::power_of_two(std::min(end.finest_bit + format.precision, kLargestExponent))))
    return 0;
  const auto count = static_cast<double>(count_);
  const auto magnitude = static_cast<double>(end.magnitude);
  // In any order, a sum of n terms errs by at most gamma(n - 1) times the sum of their magnitudes. One more rounding is
  // allowed for a term that is an unrounded product, and one for our own arithmetic.
  double error = gamma(count_ + 1, math_.working()) * magnitude * (1 + 0x1p-10);
  if (std::isfinite(math_.spreads())) {
    // Independent roundings add up to this spread in the order whose partial sums are largest. Those of equal or of
    // vanishing terms are not independent, and a real serial sum shows how far they drift.
    // A spread of less than one rounding would itself be rounded away, and a short sum would then seem exact.
    const double spread = std::max(std::sqrt(count) / 4, 1.0) * magnitude * bits::power_of_two(-format.precision);
    error = std::min(error, math_.spreads() * (spread + (bias_ / 2)));
  }
  return error + (count * bits::power_of_two(1 - format.precision) * bits::power_of_two(format.min_exponent));
}

void Sum::add(const Element& term) {
  ++count_;
  exact_ += term.real;
  wild_ = wild_ || term.is_wild();
  may_be_negative_zero_ = may_be_negative_zero_ && term.may_be_zero() && std::signbit(term.low);
  if (!std::isfinite(term.low) || !std::isfinite(term.high)) {
    if (!term.is_wild()) special_ += term.low;
    return;
  }
  low_.add(term.low);
  high_.add(term.high);
  if (!std::isfinite(math_.spreads())) return;
  magnitudes_ += std::abs(term.real);
  serial_magnitudes_ = round_to(math_.working(), serial_magnitudes_ + std::abs(term.real));
  bias_ = std::max(bias_, std::abs(static_cast<double>(magnitudes_ - serial_magnitudes_)));
}

[[gnu::flatten]] void Sum::add_product(const Element& a, const Element& b) {
  const std::array corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  const double size = std::abs(corners[0]) + std::abs(corners[1]) + std::abs(corners[2]) + std::abs(corners[3]);
  // A double holds the product of any two f32s, and the sum's error allows for rounding it.
  if (const bool is_plain = math_.working() == DType::F32 && size < std::numeric_limits<float>::max(); !is_plain) {
    add(math_.mul(a, b));
    return;
  }
  Element product{0, a.real * b.real, std::ranges::min(corners), std::ranges::max(corners)};
  if (product.low == 0) product.low = lesser(lesser(corners[0], corners[1]), lesser(corners[2], corners[3]));
  add(product);
}

Element Sum::result() const {
  const auto real = static_cast<double>(exact_);
  if (std::isnan(special_)) return {0, real, kNan, kNan};
  if (wild_ || std::max(low_.magnitude, high_.magnitude) > format_of(math_.working()).largest / 2)
    return Element::undecided_real(real);
  if (special_ != 0) return {0, real, special_, special_};
  Element sum{0, real, static_cast<double>(low_.total - error_of(low_)),
              static_cast<double>(high_.total + error_of(high_))};
  // A sum that starts from its first term, rather than from 0, keeps a sign that all terms share.
  if (sum.low == 0 && may_be_negative_zero_ && count_ > 0) sum.low = -0.0;
  return round_ends(sum, math_.working());
}

}  // namespace fuseproof::reference
