#pragma once

// Interval arithmetic under our numerics profile (docs/numerics.md).
//
// Rounding is monotone, so rounding the two ends of an exact interval bounds every rounded result. That keeps exact
// data exact, and decides `floor` or a comparison whenever both ends agree. The functions of `Arithmetic` work in f32
// or f64 and leave `real` unrounded, so that a composite is bounded through its decomposition and rounded once, by
// `as_result`.

#include <span>

#include "oracle/reference/element.h"
#include "oracle/reference/scalar.h"

namespace fuseproof::reference {

/// Returns the smallest bound that holds both. Its `real` is that of the first.
Element hull(const Element& a, const Element& b);

/// Says whether the element is a single number that the dtype can hold, so that no rounding changes it.
inline bool is_held_exactly(const Element& element, DType dtype) {
  const auto bits = std::bit_cast<uint64_t>(element.real);
  return bits == std::bit_cast<uint64_t>(element.low) && bits == std::bit_cast<uint64_t>(element.high) &&
         round_to(dtype, element.real) == element.real;
}

/// Bounds the result of an operator. In f16 or bf16 a compiler may round it or keep it in f32, so both are allowed.
Element as_result(const Element& element, DType dtype);

/// Bounds an explicit cast or a stored result, which a compiler must round.
Element rounded(const Element& element, DType dtype);

enum class MathFunction : uint8_t { Exp, Log, Sin, Cos, Tanh, Erf, Rsqrt, Expm1, Log1p, Asin, Acos, Atan, Sinh, Cosh };

class Arithmetic {
 public:
  /// Makes the arithmetic for results of `dtype`. `Profile::spreads` explains the second argument.
  explicit Arithmetic(DType dtype, double spreads = kInfinity);

  /// Every step rounds to `dtype`, even if that has 16 bits.
  static Arithmetic narrow(DType dtype);

  /// A literal, which a compiler may round to the working dtype.
  Element constant(double real) const;

  static Element neg(const Element& x);
  static Element abs(const Element& x);
  /// NaN wins, and of two zeros either may.
  static Element max(const Element& a, const Element& b);
  static Element min(const Element& a, const Element& b);
  /// Applies a monotone step function, such as floor.
  static Element step(const Element& x, double (*function)(double));

  Element add(const Element& a, const Element& b) const;
  Element sub(const Element& a, const Element& b) const { return add(a, neg(b)); }
  /// The bound holds the unrounded product too, since it may feed a fused multiply-add.
  Element mul(const Element& a, const Element& b) const;
  Element square(const Element& x) const;
  Element div(const Element& a, const Element& b) const;
  Element sqrt(const Element& x) const;
  /// `Cosh` takes no negative operand.
  Element apply(MathFunction function, const Element& x) const;
  Element pow(const Element& base, const Element& exponent) const;
  Element floor_divide(const Element& a, const Element& b) const;
  Element remainder(const Element& a, const Element& b) const;

  /// Bounds a product whose factors may be multiplied in any order.
  Element product(std::span<const Element> factors) const;

  DType working() const { return working_; }
  double spreads() const { return spreads_; }

 private:
  Element with_ulps(Element element, double ulps) const;
  static Element periodic(MathFunction function, const Element& x);

  DType working_;
  double spreads_;
};

/// A sum whose terms may be added in any order, in the working dtype or wider.
class Sum {
 public:
  explicit Sum(const Arithmetic& arithmetic) : math_(arithmetic) {}
  void add(const Element& term);
  void add_product(const Element& a, const Element& b);
  Element result() const;

 private:
  /// The sum of one end of every term. A rounded sum is monotone in each term, so the two ends are bounded apart.
  struct End {
    long double total = 0;
    long double magnitude = 0;
    int finest_bit = std::numeric_limits<int>::max();  ///< Every term is a multiple of 2 to this power.

    void add(double term);
  };

  double error_of(const End& end) const;

  Arithmetic math_;
  int64_t count_ = 0;
  long double exact_ = 0;
  double special_ = 0;  ///< The infinities and NaNs are added up here, apart from the rest.
  bool wild_ = false;
  bool may_be_negative_zero_ = true;
  End low_;
  End high_;
  /// For sampling, the terms' magnitudes are added both exactly and as a plain loop would add them. `bias_` is the
  /// farthest that the two sums have been apart.
  long double magnitudes_ = 0;
  double serial_magnitudes_ = 0;
  double bias_ = 0;
};

}  // namespace fuseproof::reference
