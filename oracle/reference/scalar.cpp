#include "oracle/reference/scalar.h"

#include <cmath>

namespace fuseproof::reference {
bool fits_integer(DType dtype, double real) {
  const double whole = std::trunc(real);
  if (std::isnan(whole) || whole < -0x1p63 || whole >= 0x1p63) return false;
  return wrap_to(dtype, static_cast<int64_t>(whole)) == static_cast<int64_t>(whole);
}

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

int64_t truncated_quotient(int64_t a, int64_t b) { return b == 0 || b == -1 ? wrapping_mul(a, b) : a / b; }

int64_t floored_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return wrapping_mul(a, b);
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t floored_remainder(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2, base = wrapping_mul(base, base)) {
    if (bits % 2 == 1) power = wrapping_mul(power, base);
  }
  return power;
}

double floored_quotient(double a, double b, DType dtype) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  double quotient = round_to(dtype, round_to(dtype, a - rest) / b);
  if (rest != 0 && (rest < 0) != (b < 0)) quotient = round_to(dtype, quotient - 1);
  if (quotient == 0) return std::copysign(0.0, a / b);
  const double whole = std::floor(quotient);
  return quotient - whole > 0.5 ? whole + 1 : whole;
}

double floored_remainder(double a, double b, DType dtype) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? round_to(dtype, rest + b) : rest;
}

}  // namespace fuseproof::reference
