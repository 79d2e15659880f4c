#include "compiler/derived/pointwise_derivatives.h"

#include <numbers>

namespace fuseproof::derived {
namespace {

using enum Op;

/// Libraries arrange the few products and quotients of a slope in other orders.
constexpr Slack kOfASlope{8, 1};

/// `1 + sign * y * y`, whose terms may cancel.
Argument one_and_square(Builder& b, const Argument& y, Op sign) { return b(sign, 1, b.within(b(Mul, y, y), {2, 1})); }

Argument slope_of_gelu(Builder& b, const Argument& x, bool is_approximate) {
  const Argument square = b(Mul, x, x);
  Argument gate;
  Argument density;
  if (is_approximate) {
    constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    gate = b(Tanh, b.within(b(Mul, b(Mul, b(Add, b(Mul, square, 0.044715), 1), x), kScale), kOfASlope));
    const Argument inner = b(Mul, b(Add, b(Mul, square, 3 * 0.044715), 1), kScale / 2);
    density = b(Mul, one_and_square(b, gate, Sub), inner);
  } else {
    gate = b(Erf, b(Mul, x, std::numbers::sqrt2 / 2));
    density = b(Mul, b(Exp, b.within(b(Mul, square, -0.5), {2})), std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  }
  // The vector code of `erf` has an absolute error.
  const Argument step = b.within(b(Mul, b(Add, gate, 1), 0.5), {16}, [&] { return b(OnesLike, x); });
  return b(Add, step, b.within(b(Mul, x, density), kOfASlope));
}

Argument slope_of_power(Builder& b, const Node& node, size_t position, const Argument& y) {
  const DType dtype = b.dtype(y);
  const auto as_tensor = [&](const Argument& x) { return x.is_value() ? b(To, x, dtype) : b(Full, Shape{}, x, dtype); };
  const Argument base = as_tensor(node.args[0]);
  const Argument exponent = as_tensor(node.args[1]);
  if (position == 1) {
    const Argument is_zero = b(Eq, base, 0);
    const Argument is_flat = b(LogicalAnd, is_zero, b(Ge, exponent, 0));
    return b(Where, is_flat, 0, b(Mul, y, b(Log, base)));
  }
  const Argument lowered = node.args[1].is_value() ? b(Sub, exponent, 1) : Argument{node.args[1].real() - 1};
  const Argument slope = b(Mul, b(Pow, base, lowered), node.args[1]);
  return b(Where, b(Eq, exponent, 0), 0, slope);
}

/// The derivative of a smooth function, at `x` with the result `y`.
std::optional<Argument> slope_of(Builder& b, const Node& node, size_t position) {
  const Argument& x = node.args[0];
  Argument y{node.results[0]};
  switch (node.op) {
    case Sqrt: return b(Div, 0.5, y);
    case Rsqrt: return b(Mul, b(Mul, b(Mul, y, y), y), -0.5);
    case Reciprocal: return b(Neg, b(Mul, y, y));
    case Exp: return y;
    case Expm1: return b(Add, y, 1);
    case Log: return b(Reciprocal, x);
    case Log1p: return b(Reciprocal, b(Add, x, 1));
    case Sin: return b(Cos, x);
    case Cos: return b(Neg, b(Sin, x));
    case Sinh: return b(Cosh, x);
    case Cosh: return b(Sinh, x);
    case Tanh: return one_and_square(b, y, Sub);
    case Asin: return b(Rsqrt, one_and_square(b, x, Sub));
    case Acos: return b(Neg, b(Rsqrt, one_and_square(b, x, Sub)));
    case Atan: return b(Reciprocal, one_and_square(b, x, Add));
    case Erf: return b(Mul, b(Exp, b(Neg, b(Mul, x, x))), 2 * std::numbers::inv_sqrtpi);
    case Sigmoid: return b(Mul, y, b(Sub, 1, y));
    case Gelu: return slope_of_gelu(b, x, node.args[1].as<std::string>() == "tanh");
    case Silu: {
      const Argument gate = b.within(b(Sigmoid, x), {2});
      return b(Mul, gate, b(Add, b.within(b(Mul, x, b(Sub, 1, gate)), kOfASlope), 1));
    }
    case Pow: return slope_of_power(b, node, position, y);
    default: return std::nullopt;
  }
}

Argument of_quotient(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  const Argument& divisor = node.args[1];
  if (!node.arg("rounding_mode").is_none()) return b(ZerosLike, adjoint);
  if (position == 0) return b.within(b(Div, adjoint, divisor), {2});
  return b.within(b(Neg, b(Mul, adjoint, b(Div, b(Div, node.args[0], divisor), divisor))), kOfASlope);
}

/// The two sides of a tie get half each.
Argument of_extreme(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  const Argument& own = node.args[position];
  const Argument& other = node.args[1 - position];
  const Argument halved = b(Div, adjoint, 2);
  const Argument shared = b(Where, b(Eq, own, other), halved, adjoint);
  return b(Where, b(node.op == Maximum ? Lt : Gt, own, other), 0, shared);
}

/// On a bound, releases of PyTorch differ: the operand gets all of the gradient, half of it or none.
Argument of_clamp(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  const Argument& x = node.args[0];
  const Argument& low = node.args[1];
  const Argument& high = node.args[2];
  Argument result = adjoint;
  if (position == 0 && !low.is_none()) result = b(Where, b(Gt, x, low), result, 0);
  if (position == 0 && !high.is_none()) result = b(Where, b(Lt, x, high), result, 0);
  if (position > 0) result = b(Where, b(position == 1 ? Lt : Gt, x, node.args[position]), adjoint, 0);
  const bool has_both = low.is_value() && high.is_value();
  if (position > 0 && has_both) result = b(Where, b(Lt, high, low), position == 1 ? argument_of(0) : adjoint, result);
  const auto leave_ties_open = [&](const Argument& one, const Argument& other) {
    if (!one.is_none() && !other.is_none()) result = b.unless(result, [&] { return b(Eq, one, other); });
  };
  leave_ties_open(x, low);
  leave_ties_open(x, high);
  if (has_both) leave_ties_open(low, high);
  return result;
}

}  // namespace

Argument pointwise_derivative(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  const ArgumentList& args = node.args;
  const Argument& x = args[0];
  const bool is_first = position == 0;
  if (const std::optional<Argument> slope = slope_of(b, node, position))
    return b.if_finite(b.within(b(Mul, adjoint, *slope), kOfASlope));
  switch (node.op) {
    case To:
    case Clone:
    case Contiguous:
    case Within: return adjoint;
    case Copy:
    case Fill:
    case Zero: return is_first ? b(ZerosLike, adjoint) : adjoint;
    case Sign:
    case Floor:
    case Ceil:
    case Round:
    case Trunc:
    case Eq:
    case Ne:
    case Lt:
    case Le:
    case Gt:
    case Ge: return b(ZerosLike, adjoint);
    case Neg: return b(Neg, adjoint);
    case Abs: return b(Mul, adjoint, b(Sign, x));
    case Add: return is_first || args[2].real() == 1 ? adjoint : b(Mul, adjoint, args[2]);
    case Sub: return is_first ? adjoint : b(Mul, adjoint, -args[2].real());
    case Mul: return b(Mul, adjoint, args[1 - position]);
    case Div: return of_quotient(b, node, position, adjoint);
    case Remainder: return is_first ? adjoint : b(Neg, b(Mul, adjoint, b(FloorDivide, x, args[1])));
    case Maximum:
    case Minimum: return of_extreme(b, node, position, adjoint);
    case Clamp: return of_clamp(b, node, position, adjoint);
    case Relu: return b(Where, b(Le, node.results[0], 0), 0, adjoint);
    case LeakyRelu: {
      const Argument scaled = b(Mul, adjoint, args[1]);
      return b(Where, b(Gt, x, 0), adjoint, scaled);
    }
    case Hardtanh: {
      // At a NaN, PyTorch's vector code gives 0 and its scalar code does not.
      const Argument finite = b.if_finite(x);
      const Argument is_low = b(Le, finite, args[1]);
      return b(Where, b(LogicalOr, is_low, b(Ge, finite, args[2])), 0, adjoint);
    }
    case Where: return position == 1 ? b(Where, x, adjoint, 0) : b(Where, x, 0, adjoint);
    case MaskedFill: return is_first ? b(Where, args[1], 0, adjoint) : b(Where, args[1], adjoint, 0);
    default: unsupported({}, "a gradient cannot be taken through {}", node.name());
  }
}

}  // namespace fuseproof::derived
