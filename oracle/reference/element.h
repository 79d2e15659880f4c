#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "compiler/ir/dtype.h"

namespace fuseproof::reference {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The order of bounds: the usual one, but with -0 below +0, so that a bound can tell them apart or allow both.
inline bool ordered_below(double a, double b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); }

// Which way a number was rounded cannot be predicted, so these two do not branch. Equal numbers differ at most in the
// sign bit of a zero.
inline double lesser(double a, double b) {
  const uint64_t if_equal = -static_cast<uint64_t>(a == b);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(b < a ? b : a) | (std::bit_cast<uint64_t>(b) & if_equal));
}

inline double greater(double a, double b) {
  const uint64_t if_equal = -static_cast<uint64_t>(a == b);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(a < b ? b : a) & (std::bit_cast<uint64_t>(b) | ~if_equal));
}

/// One element of a tensor, with the bound on what a correct compiler may hold in its place.
///
/// A float may be anything in [low, high]; both are NaN where it must be NaN. An integer or bool must be exact.
/// The bound (-inf, inf) marks an element of any dtype as *undecided*: it may be anything at all.
struct Element {
  int64_t integer = 0;
  double real = 0;  ///< This is the defined value: each operator's exact result, rounded to its dtype.
  double low = 0;
  double high = 0;

  static Element of_integer(int64_t integer) { return {integer, 0, 0, 0}; }
  static Element of_real(double real) { return {0, real, real, real}; }
  static Element undecided_real(double real) { return {0, real, -kInfinity, kInfinity}; }

  bool is_undecided() const { return low == -kInfinity && high == kInfinity; }
  bool is_nan() const { return std::isnan(low); }
  /// It has one numeric value, though a zero may have either sign.
  bool is_point() const { return low == high || is_nan(); }
  /// It has one value, sign and all.
  bool is_exact() const { return is_point() && !ordered_below(low, high); }
  /// It is undecided, or may or may not have overflowed. Arithmetic on it decides nothing.
  bool is_wild() const { return !is_point() && (low == -kInfinity || high == kInfinity); }
  bool may_be_zero() const { return low <= 0 && high >= 0; }

  Element undecided_if(bool condition) const {
    return condition ? Element{integer, real, -kInfinity, kInfinity} : *this;
  }
};

}  // namespace fuseproof::reference
