#include "oracle/reference/relax_ranges.h"

#include <algorithm>

#include "oracle/reference/relaxations.h"

namespace fuseproof::reference {
namespace {

using enum Relaxation;

/// A subnormal f16 is a normal f32, and is computed as one.
bool is_flushed(const Profile& profile, DType dtype) {
  return is_float(dtype) && dtype != DType::F16 && profile.allows(FlushedSubnormals);
}

double least_normal(DType dtype) { return bits::power_of_two(format_of(dtype).min_exponent); }

bool orders_its_operands(Op op) {
  using enum Op;
  return std::ranges::count(std::array{Amax, Amin, Argmax, Argmin, Sort}, op) > 0;
}

/// A long double holds every i64, and a result that is too large stays so when it is rounded.
bool overflows(const Profile& profile, DType dtype, long double exact) {
  if (dtype == DType::U8) return exact < 0 || exact > 255;
  const int64_t bytes = profile.allows(NarrowIntegers) ? std::min<int64_t>(size_of(dtype), 4) : size_of(dtype);
  const long double limit = bits::power_of_two(static_cast<int>((8 * bytes) - 1));
  return exact < -limit || exact >= limit;
}

bool may_overflow(const Profile& profile, const Node& node, DType dtype, std::span<const Element> operands) {
  const auto at = [&](size_t i) { return static_cast<long double>(operands[i].integer); };
  const auto is_out = [&](long double exact) { return overflows(profile, dtype, exact); };
  long double total = node.op == Op::Prod ? 1 : 0;
  switch (node.op) {
    case Op::Neg: return is_out(-at(0));
    case Op::Abs: return is_out(std::abs(at(0)));
    case Op::Add: return is_out(at(1) * at(2)) || is_out(at(0) + (at(1) * at(2)));
    case Op::Sub: return is_out(at(1) * at(2)) || is_out(at(0) - (at(1) * at(2)));
    case Op::Mul: return is_out(at(0) * at(1));
    case Op::Pow: return is_out(std::pow(at(0), at(1)));
    case Op::Div:
    case Op::FloorDivide: return is_out(at(0) / at(1));
    // In some order of the terms, a partial result is as large as this.
    case Op::Prod:
      for (size_t i = 0; i < operands.size(); ++i) total *= std::max(std::abs(at(i)), 1.0L);
      return is_out(total);
    case Op::Sum:
    case Op::Cumsum:
      for (size_t i = 0; i < operands.size(); ++i) total += std::abs(at(i));
      return is_out(total);
    default: return false;
  }
}

}  // namespace

bool may_be_flushed(const Profile& profile, DType dtype, const Element& element) {
  if (!is_flushed(profile, dtype) || (element.low == 0 && element.high == 0)) return false;
  return element.low < least_normal(dtype) && element.high > -least_normal(dtype);
}

Element in_range(const Profile& profile, DType dtype, const Element& element) {
  if (dtype == DType::I64 && profile.allows(NarrowIntegers))
    return element.undecided_if(wrap_to(DType::I32, element.integer) != element.integer);
  if (is_float(dtype) && element.is_nan() && profile.allows(UnspecifiedNans)) return element.undecided_if(true);
  return may_be_flushed(profile, dtype, element) ? hull(element, {0, 0, -0.0, 0.0}) : element;
}

Element after_underflow(const Profile& profile, DType dtype, const Element& result) {
  if (!is_flushed(profile, dtype)) return result;
  // Above this, a flushed term is less than a rounding of the result.
  const double tiny = std::ldexp(least_normal(dtype), format_of(working_dtype(dtype)).precision + 6);
  const double magnitude = std::max(std::abs(result.low), std::abs(result.high));
  if (std::isnan(magnitude) || magnitude == 0 || magnitude >= tiny) return result;
  return hull({0, result.real, result.low - magnitude, result.high + magnitude}, {0, 0, -0.0, 0.0});
}

bool is_unspecified(const Profile& profile, const Node& node, DType dtype, std::span<const Element> operands) {
  if (is_integer(dtype)) return profile.allows(UnspecifiedOverflow) && may_overflow(profile, node, dtype, operands);
  // A subnormal number compares as a zero does, and yet a sort moves it as it is.
  const auto is_subnormal = [&](const Element& x) { return may_be_flushed(profile, dtype, Element::of_real(x.real)); };
  if (node.op == Op::Sort && std::ranges::any_of(operands, is_subnormal)) return true;
  if (!is_float(dtype) || !profile.allows(UnorderedNans)) return false;
  // Of a clamp, only the bounds are in doubt.
  const bool clamps = node.op == Op::Clamp || node.op == Op::Hardtanh;
  return (clamps || orders_its_operands(node.op)) &&
         std::ranges::any_of(operands.subspan(clamps ? 1 : 0), &Element::is_nan);
}

bool is_unspecified_dot(const Profile& profile, DType dtype, const Row& a, const Row& b) {
  if (!is_integer(dtype) || !profile.allows(UnspecifiedOverflow)) return false;
  long double total = 0;
  for (size_t i = 0; i < a.size(); ++i)
    total += std::abs(static_cast<long double>(a[i].integer) * static_cast<long double>(b[i].integer));
  return overflows(profile, dtype, total);
}

}  // namespace fuseproof::reference
