#include "oracle/sim/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/error.h"

namespace fuseproof::sim {
namespace {

using kernel::ScalarOp;
using namespace reference;

template <class T>
bool compare(ScalarOp op, T a, T b) {
  switch (op) {
    case ScalarOp::Eq: return a == b;
    case ScalarOp::Ne: return a != b;
    case ScalarOp::Lt: return a < b;
    default: return a <= b;
  }
}

/// f32 is computed in `float`, so that the results differ from the reference's as a device's do.
template <class T>
double on_floats(ScalarOp op, DType dtype, T a, T b) {
  switch (op) {
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return std::abs(a);
    case ScalarOp::Sqrt: return std::sqrt(a);
    case ScalarOp::Rsqrt: return 1 / std::sqrt(a);
    case ScalarOp::Exp: return std::exp(a);
    case ScalarOp::Log: return std::log(a);
    case ScalarOp::Sin: return std::sin(a);
    case ScalarOp::Cos: return std::cos(a);
    case ScalarOp::Tanh: return std::tanh(a);
    case ScalarOp::Erf: return std::erf(a);
    case ScalarOp::Floor: return std::floor(a);
    case ScalarOp::Ceil: return std::ceil(a);
    case ScalarOp::Round: return std::nearbyint(a);
    case ScalarOp::Trunc: return std::trunc(a);
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return a / b;
    case ScalarOp::FloorDiv: return floored_quotient(a, b, dtype);
    case ScalarOp::Remainder: return floored_remainder(a, b, dtype);
    case ScalarOp::Pow: return std::pow(a, b);
    case ScalarOp::Max: return a > b || std::isnan(a) ? a : b;
    case ScalarOp::Min: return a < b || std::isnan(a) ? a : b;
    default: internal_error("{} is not an operation on floats", name_of(op));
  }
}

int64_t on_integers(ScalarOp op, DType dtype, int64_t a, int64_t b) {
  switch (op) {
    case ScalarOp::Neg: return wrapping_mul(a, -1);
    case ScalarOp::Abs: return wrapping_mul(a, a < 0 ? -1 : 1);
    case ScalarOp::Not: return dtype == DType::Bool ? a ^ 1 : ~a;
    case ScalarOp::Add: return wrapping_add(a, b);
    case ScalarOp::Sub: return wrapping_add(a, wrapping_mul(b, -1));
    case ScalarOp::Mul: return wrapping_mul(a, b);
    case ScalarOp::Div: return truncated_quotient(a, b);
    case ScalarOp::FloorDiv: return floored_quotient(a, b);
    case ScalarOp::Remainder: return floored_remainder(a, b);
    case ScalarOp::Pow: return integer_power(a, b);
    case ScalarOp::Max: return std::max(a, b);
    case ScalarOp::Min: return std::min(a, b);
    case ScalarOp::And: return a & b;
    case ScalarOp::Or: return a | b;
    case ScalarOp::Xor: return a ^ b;
    default: internal_error("{} is not an operation on integers", name_of(op));
  }
}

}  // namespace

Scalar evaluate(ScalarOp op, DType dtype, Scalar a, Scalar b) {
  if (is_comparison(op))
    return {static_cast<int64_t>(is_float(dtype) ? compare(op, a.real, b.real) : compare(op, a.integer, b.integer))};
  if (dtype == DType::F32)
    return {.real = on_floats(op, dtype, static_cast<float>(a.real), static_cast<float>(b.real))};
  if (dtype == DType::F64) return {.real = on_floats(op, dtype, a.real, b.real)};
  return {wrap_to(dtype, on_integers(op, dtype, a.integer, b.integer))};
}

[[gnu::flatten]] void evaluate(ScalarOp op, DType dtype, std::span<const uint16_t> threads, const Scalar* a,
                               const Scalar* b, Scalar* results) {
  for (uint16_t thread : threads) results[thread] = evaluate(op, dtype, a[thread], b[thread]);
}

}  // namespace fuseproof::sim
