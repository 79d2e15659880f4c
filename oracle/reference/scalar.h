#pragma once

// The oracle's own scalar arithmetic: what each dtype can hold, and how it lies in memory. What runs for
// every element is inline.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "compiler/ir/dtype.h"

namespace fuseproof::reference {

/// One element. Its dtype says which field holds it; a bool is the integer 0 or 1.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
};

namespace bits {

inline double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }
inline int exponent_of(double real) { return static_cast<int>((std::bit_cast<uint64_t>(real) >> 52) & 0x7FF) - 1023; }

inline double decode_f16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = exponent == 0 ? fraction * power_of_two(-24) : (fraction + 1024) * power_of_two(exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// `real` must already be an f16.
inline uint16_t encode_f16(double real) {
  if (std::isnan(real)) return 0x7E00;
  const int sign = std::signbit(real) ? 0x8000 : 0;
  if (std::isinf(real)) return static_cast<uint16_t>(sign | 0x7C00);
  const int exponent = std::max(exponent_of(real), -14);
  const auto significand = static_cast<int>(std::abs(real) * power_of_two(10 - exponent));
  return static_cast<uint16_t>(sign | (((exponent + 14) << 10) + significand));
}

template <class T>
T read(const uint8_t* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(uint8_t* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

}  // namespace bits

struct FloatFormat {
  int precision;     ///< Bits of the significand, the hidden one included.
  int min_exponent;  ///< This is the exponent of the smallest normal number.
  double largest;
};

inline FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {11, -14, 65504};
    case DType::BF16: return {8, -126, 0x1.FEp127};
    case DType::F32: return {24, -126, std::numeric_limits<float>::max()};
    default: return {53, -1022, std::numeric_limits<double>::max()};
  }
}

/// The float dtype in which arithmetic on `dtype` happens.
constexpr DType working_dtype(DType dtype) { return dtype == DType::F64 ? DType::F64 : DType::F32; }

/// The nearest value of a float dtype, ties to even.
inline double round_to(DType dtype, double real) {
  if (dtype == DType::F64 || !std::isfinite(real)) return real;
  if (dtype == DType::F32) return static_cast<float>(real);
  const FloatFormat format = format_of(dtype);
  if (std::abs(real) > 2 * format.largest) return std::copysign(HUGE_VAL, real);
  // Adding a number whose last place is the format's last place makes the hardware do the rounding.
  const double shift =
      bits::power_of_two(std::max(bits::exponent_of(real), format.min_exponent) - format.precision + 53);
  const double magnitude = (std::abs(real) + shift) - shift;
  return std::copysign(magnitude > format.largest ? HUGE_VAL : magnitude, real);
}

/// Returns the value of an integer dtype that has the same low bits. For bool, any number but 0 gives 1.
inline int64_t wrap_to(DType dtype, int64_t integer) {
  switch (dtype) {
    case DType::Bool: return integer != 0 ? 1 : 0;
    case DType::U8: return static_cast<uint8_t>(integer);
    case DType::I8: return static_cast<int8_t>(integer);
    case DType::I32: return static_cast<int32_t>(integer);
    default: return integer;
  }
}

/// Whether `real`, less its fraction, is a value of the integer dtype.
bool fits_integer(DType dtype, double real);

/// A cast as PyTorch does it, so f16 and bf16 are reached by way of f32. A float that does not fit an integer gives 0.
inline Scalar convert(Scalar scalar, DType from, DType to) {
  if (is_float(to)) {
    if (!is_float(from)) {
      scalar.real = to == DType::F64 ? static_cast<double>(scalar.integer) : static_cast<float>(scalar.integer);
    }
    return {.real = round_to(to, round_to(working_dtype(to), scalar.real))};
  }
  if (!is_float(from)) return {wrap_to(to, scalar.integer)};
  if (to == DType::Bool) return {scalar.real != 0 ? 1 : 0};
  return {fits_integer(to, scalar.real) ? static_cast<int64_t>(scalar.real) : 0};
}

inline Scalar load(const uint8_t* bytes, DType dtype) {
  switch (dtype) {
    case DType::Bool:
    case DType::U8: return {*bytes};
    case DType::I8: return {bits::read<int8_t>(bytes)};
    case DType::I32: return {bits::read<int32_t>(bytes)};
    case DType::I64: return {bits::read<int64_t>(bytes)};
    case DType::F16: return {.real = bits::decode_f16(bits::read<uint16_t>(bytes))};
    case DType::BF16: return {.real = std::bit_cast<float>(uint32_t{bits::read<uint16_t>(bytes)} << 16)};
    case DType::F32: return {.real = bits::read<float>(bytes)};
    default: return {.real = bits::read<double>(bytes)};
  }
}

inline void store(uint8_t* bytes, DType dtype, Scalar scalar) {
  switch (dtype) {
    case DType::I32: bits::write(bytes, static_cast<int32_t>(scalar.integer)); break;
    case DType::I64: bits::write(bytes, scalar.integer); break;
    case DType::F16: bits::write(bytes, bits::encode_f16(scalar.real)); break;
    case DType::BF16:
      bits::write(bytes, static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(scalar.real)) >> 16));
      break;
    case DType::F32: bits::write(bytes, static_cast<float>(scalar.real)); break;
    case DType::F64: bits::write(bytes, scalar.real); break;
    default: bits::write(bytes, static_cast<uint8_t>(scalar.integer));
  }
}

/// These wrap at 64 bits, and give 0 for a divisor of 0.
int64_t wrapping_add(int64_t a, int64_t b);
int64_t wrapping_mul(int64_t a, int64_t b);
int64_t truncated_quotient(int64_t a, int64_t b);
int64_t floored_quotient(int64_t a, int64_t b);
int64_t floored_remainder(int64_t a, int64_t b);
int64_t integer_power(int64_t base, int64_t exponent);

/// Python's `//` and `%` on floats, with each step rounded to `dtype`.
double floored_quotient(double a, double b, DType dtype);
double floored_remainder(double a, double b, DType dtype);

}  // namespace fuseproof::reference
