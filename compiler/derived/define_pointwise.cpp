#include <numbers>

#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

using enum Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An activation is a few steps of arithmetic, which libraries arrange in many ways.
constexpr Slack kOfAnActivation{8, 1};

double largest_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return 65504;
    case DType::BF16: return 0x1.FEp127;
    case DType::F32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Argument as_float(Builder& b, const Argument& x) { return is_float(b.dtype(x)) ? x : b(To, x, DType::F32); }

/// Both operands as tensors of the dtype that they promote to.
std::pair<Argument, Argument> promoted(Builder& b, const Argument& x, const Argument& other) {
  const DType dtype = b.dtype(b(Mul, x, other));
  return {b(To, x, dtype), other.is_value() ? b(To, other, dtype) : b(Full, Shape{}, other, dtype)};
}

Argument is_infinite(Builder& b, const Argument& x) {
  return is_float(b.dtype(x)) ? b(Eq, b(Abs, x), kInfinity) : b(Ne, x, x);
}

Argument without_specials(Builder& b, const Node& node) {
  const auto given_or = [&](std::string_view param, double usual) {
    return node.arg(param).is_none() ? usual : node.arg(param).real();
  };
  const Argument& x = node.args[0];
  const double largest = largest_of(b.dtype(x));
  Argument result = b(Where, b(Ne, x, x), given_or("nan", 0), x);
  result = b(Where, b(Eq, x, kInfinity), given_or("posinf", largest), result);
  return b(Where, b(Eq, x, -kInfinity), given_or("neginf", -largest), result);
}

/// The remainder has the sign of the dividend.
Argument truncated_remainder(Builder& b, const Node& node) {
  const auto [x, y] = promoted(b, node.args[0], node.args[1]);
  if (!is_float(b.dtype(x))) return b(Sub, x, b(Mul, b(Div, x, y, "trunc"), y));
  const Argument size = b(Abs, x);
  const Argument rest = b(Remainder, size, b(Abs, y));
  const Argument is_zero = b(Eq, x, 0);
  const Argument if_zero = b(Add, x, b(Mul, rest, x));
  return b(Where, is_zero, if_zero, b(Mul, rest, b(Sign, x)));
}

/// A NaN counts only if both are one.
Argument extreme_number(Builder& b, const Node& node, Op keeps_first) {
  const auto [x, y] = promoted(b, node.args[0], node.args[1]);
  const Argument is_missing = b(Ne, y, y);
  const Argument takes_first = b(LogicalOr, is_missing, b(keeps_first, x, y));
  return b.within(b(Where, takes_first, x, y), {});
}

/// A shift by a negative count, or by the width or more, moves every bit out.
Argument shifted(Builder& b, const Node& node) {
  const auto [x, count] = promoted(b, node.args[0], node.args[1]);
  if (!is_integer(b.dtype(x))) bad_input({}, "it is not defined for {}", name_of(b.dtype(x)));
  if (node.op == LeftShift) return b(Mul, x, b(Pow, 2, count));
  const int64_t widest = (8 * size_of(b.dtype(x))) - (b.dtype(x) == DType::U8 ? 1 : 2);
  const Argument usable = b(Clamp, count, 0, widest);
  const Argument quotient = b(FloorDivide, x, b(Pow, 2, usable));
  const Argument sign = b(Neg, b(To, b(Lt, x, 0), b.dtype(x)));
  return b(Where, b(Eq, usable, count), quotient, sign);
}

/// log(1 + exp(x)), which libraries take with `log1p`.
Argument soft_plus(Builder& b, const Argument& x) {
  const Argument logarithm = b(Log, b(Add, b.within(b(Exp, x), kOfAnActivation), 1));
  return b.within(logarithm, {8}, [&] { return b(Add, logarithm, 1); });
}

/// PyTorch rounds a limit to 16 bits in some of its loops and not in others. Rounding can also make it infinite.
Argument compared_with(Builder& b, const Argument& x, const Argument& limit) {
  constexpr double kLargestF16 = 65504;
  const Argument loose = b.within(x, {0, 1});
  const bool may_overflow = is_half(b.dtype(x)) && std::isfinite(limit.real()) && std::abs(limit.real()) > kLargestF16;
  return may_overflow ? b.if_finite(loose) : loose;
}

/// Above the threshold the result is `x`. The other arm is then given 0, so that it cannot overflow.
Argument softplus(Builder& b, const Argument& x, const Argument& beta, const Argument& threshold) {
  const Argument scaled = b(Mul, x, beta);
  const Argument is_large = b(Gt, compared_with(b, scaled, threshold), threshold);
  return b(Where, is_large, x, b.within(b(Div, soft_plus(b, b(Where, is_large, 0, scaled)), beta), {2}));
}

Argument elu(Builder& b, const Argument& x, const Argument& alpha) {
  const Argument is_positive = b(Gt, x, 0);
  const Argument power = b.within(b(Exp, b(Where, is_positive, 0, x)), kOfAnActivation);
  return b(Where, is_positive, x, b.within(b(Mul, b(Sub, power, 1), alpha), {2, 1}));
}

Argument log_sigmoid(Builder& b, const Argument& x) {
  const Argument is_negative = b(Lt, x, 0);
  const Argument tail = soft_plus(b, b(Where, is_negative, x, b(Neg, x)));
  return b(Sub, b(Where, is_negative, x, 0), tail);
}

/// PyTorch's backward pass multiplies by a sixth that is rounded to f32, even in f64.
Argument hard_sigmoid(Builder& b, const Argument& x) {
  const Argument six = b(Full, Shape{}, 6, b.dtype(x));
  const Argument divisor = b.is_recorded() && b.dtype(x) == DType::F64 ? b.within(six, {int64_t{1} << 29}) : six;
  return b.within(b(Div, b(Hardtanh, b(Add, x, 3), 0, 6), divisor), {2});
}

/// PyTorch starts from the nearer end.
Argument interpolated(Builder& b, const Argument& start, const Argument& end, const Argument& weight) {
  require_same_dtype(b, start, end);
  if (weight.is_value() && b.rank(weight) > 0) require_same_dtype(b, start, weight);
  const Argument result = b(Add, start, b(Mul, b(Sub, end, start), weight));
  return b.if_finite(b.within(result, {4, 1}, [&] {
    const Argument size = b(Abs, start);
    const Argument ends = b(Add, size, b(Abs, end));
    return b(Add, ends, b(Abs, b(Mul, ends, weight)));
  }));
}

Argument plus_scaled(Builder& b, const Node& node, Op combine) {
  require_same_dtype(b, node.args[0], node.args[1]);
  require_same_dtype(b, node.args[0], node.args[2]);
  if (!is_float(b.dtype(node.args[0])) && node.args[3].is<double>()) bad_input({}, "value must be an integer here");
  const Argument term = b(combine, b(Mul, node.args[1], node.args[3]), node.args[2]);
  return b.if_finite(b(Add, node.args[0], b.within(term, {4, 1})));
}

}  // namespace

void require_same_dtype(const Builder& b, const Argument& first, const Argument& other) {
  if (other.is_value() && b.dtype(first) != b.dtype(other))
    bad_input({}, "{} and {} must have one dtype", to_string(b.type(first)), to_string(b.type(other)));
}

Argument define_pointwise(Builder& b, const Node& node) {
  const ArgumentList& args = node.args;
  const Argument& x = args[0];
  switch (node.op) {
    case Square: return b(Mul, x, x);
    case Frac: return b.within(b(Sub, x, b(Trunc, x)), {});
    case Exp2: return b(Pow, 2, as_float(b, x));
    case Log2: return b.within(b(Mul, b(Log, x), std::numbers::log2e), {4});
    case Log10: return b.within(b(Mul, b(Log, x), std::numbers::log10e), {4});
    case Tan: {
      const Argument sine = b(Sin, x);
      return b.within(b(Div, sine, b(Cos, x)), {4});
    }
    case IsNan: return b(Ne, x, x);
    case IsInf: return is_infinite(b, x);
    case IsFinite: return is_float(b.dtype(x)) ? b(Lt, b(Abs, x), kInfinity) : b(Eq, x, x);
    case NanToNum: return without_specials(b, node);
    case Relu6: return b(Hardtanh, x, 0, 6);
    case Threshold: return b(Where, b(Le, compared_with(b, x, args[1]), args[1]), args[2], x);
    case Elu: return elu(b, x, args[1]);
    case Softplus: return softplus(b, x, args[1], args[2]);
    case LogSigmoid: return log_sigmoid(b, x);
    case Mish: return b.within(b(Mul, x, b(Tanh, softplus(b, x, {1.0}, {20.0}))), kOfAnActivation);
    case Hardsigmoid: return hard_sigmoid(b, x);
    case Hardswish:
      // PyTorch divides by 6 last, so its product overflows sooner.
      return b.unless(b.if_finite(b.within(b(Mul, x, hard_sigmoid(b, x)), {2})),
                      [&] { return b(Eq, b(Mul, x, 6), kInfinity); });
    case Rsub: return b(Sub, args[1], x, args[2]);
    case Fmod: return truncated_remainder(b, node);
    case Fmax: return extreme_number(b, node, Ge);
    case Fmin: return extreme_number(b, node, Le);
    case ClampMin: return b(Clamp, x, args[1], kNone);
    case ClampMax: return b(Clamp, x, kNone, args[1]);
    case LogicalXor: {
      const Argument first = b(LogicalNot, x);
      return b(Ne, first, b(LogicalNot, args[1]));
    }
    case LeftShift:
    case RightShift: return shifted(b, node);
    case Lerp: return interpolated(b, x, args[1], args[2]);
    case Addcmul: return plus_scaled(b, node, Mul);
    case Addcdiv: return plus_scaled(b, node, Div);
    default: internal_error("{} has no definition", node.name());
  }
}

}  // namespace fuseproof::derived
