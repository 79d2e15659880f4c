#include <numbers>

#include "oracle/checker/values/meaning.h"
#include "oracle/reference/operators.h"

namespace fuseproof::checker::values {
namespace {

using reference::MathFunction;
using S = ScalarOp;

std::optional<ScalarOp> same_operation(Op op) {
  switch (op) {
    case Op::Neg: return S::Neg;
    case Op::Abs: return S::Abs;
    case Op::Sqrt: return S::Sqrt;
    case Op::Rsqrt: return S::Rsqrt;
    case Op::Exp: return S::Exp;
    case Op::Log: return S::Log;
    case Op::Sin: return S::Sin;
    case Op::Cos: return S::Cos;
    case Op::Tanh: return S::Tanh;
    case Op::Erf: return S::Erf;
    case Op::LogicalNot:
    case Op::BitwiseNot: return S::Not;
    case Op::Mul: return S::Mul;
    case Op::FloorDivide: return S::FloorDiv;
    case Op::Remainder: return S::Remainder;
    case Op::Maximum: return S::Max;
    case Op::Minimum: return S::Min;
    case Op::Eq: return S::Eq;
    case Op::Ne: return S::Ne;
    case Op::Lt: return S::Lt;
    case Op::Le: return S::Le;
    case Op::LogicalAnd:
    case Op::BitwiseAnd: return S::And;
    case Op::LogicalOr:
    case Op::BitwiseOr: return S::Or;
    case Op::BitwiseXor: return S::Xor;
    case Op::Where:
    case Op::Choose: return S::Select;
    default: return std::nullopt;
  }
}

class Pointwise {
 public:
  Pointwise(Terms& terms, const Node& node, DType dtype, std::span<const std::optional<TermId>> tensors,
            bool is_external)
      : t_(terms), node_(node), dtype_(dtype), tensors_(tensors), is_external_(is_external) {}

  TermId meaning() {
    if (const std::optional<ScalarOp> op = same_operation(node_.op)) {
      std::array<TermId, 3> operands{};
      for (size_t i = 0; i < arity_of(*op); ++i) operands.at(i) = at(i);
      return t_.apply(*op, std::span(operands).first(arity_of(*op)));
    }
    const TermId a = at(0);
    switch (node_.op) {
      case Op::Sign:
        return dtype_ == DType::Bool ? a : t_.apply(S::Sub, {one_if_less(number(0), a), one_if_less(a, number(0))});
      case Op::Reciprocal: return t_.apply(S::Div, {number(1), a});
      case Op::Sigmoid: return over_one_plus_exp(number(1), a);
      case Op::Silu: return t_.either(over_one_plus_exp(a, a), times(a, over_one_plus_exp(number(1), a)));
      case Op::Gelu: return gelu(a);
      case Op::Floor: return stepped(S::Floor, a);
      case Op::Ceil: return stepped(S::Ceil, a);
      case Op::Trunc: return stepped(S::Trunc, a);
      case Op::Round: return rounded_to_decimals(a, node_.arg("decimals").integer());
      case Op::Relu: return t_.apply(S::Max, {a, number(0)});
      case Op::LeakyRelu: return t_.apply(S::Select, {t_.apply(S::Lt, {number(0), a}), a, times(a, at(1))});
      case Op::Hardtanh:
      case Op::Clamp: return limited(S::Min, limited(S::Max, a, 1), 2);
      case Op::Expm1: return t_.function(MathFunction::Expm1, a);
      case Op::Log1p: return t_.function(MathFunction::Log1p, a);
      case Op::Asin: return t_.function(MathFunction::Asin, a);
      case Op::Acos: return t_.function(MathFunction::Acos, a);
      case Op::Atan: return t_.function(MathFunction::Atan, a);
      case Op::Sinh: return t_.function(MathFunction::Sinh, a);
      case Op::Cosh: return t_.function(MathFunction::Cosh, a);
      case Op::Add: return t_.apply(S::Add, {a, scaled_second()});
      case Op::Sub: return t_.apply(S::Sub, {a, scaled_second()});
      case Op::Div: return quotient(a, at(1));
      case Op::Pow: return power(a, at(1));
      case Op::Gt: return t_.apply(S::Lt, {at(1), a});
      case Op::Ge: return t_.apply(S::Le, {at(1), a});
      case Op::MaskedFill: return t_.apply(S::Select, {at(1), at(2), a});
      default: return t_.unknown(fmt::format("{} has no scalar meaning", node_.name()));
    }
  }

 private:
  TermId at(size_t position) {
    if (const std::optional<TermId>& tensor = tensors_[position]) return *tensor;
    const auto* rules = std::get_if<reference::Arithmetical>(&reference::operator_of(node_).map);
    const TermId wide = literal_term(t_, node_.args[position], held_as(dtype_));
    if (is_external_ && is_half(dtype_)) return t_.may_round(wide, dtype_);
    return rules != nullptr && rules->keeps_numbers_wide ? wide : literal_term(t_, node_.args[position], dtype_);
  }

  TermId number(double real) { return t_.number(held_as(dtype_), real); }
  TermId times(TermId a, TermId b) { return t_.apply(S::Mul, {a, b}); }
  TermId plus(TermId a, TermId b) { return t_.apply(S::Add, {a, b}); }
  TermId one_if_less(TermId a, TermId b) { return t_.cast(t_.apply(S::Lt, {a, b}), held_as(dtype_)); }
  TermId stepped(ScalarOp op, TermId a) { return is_float(dtype_) ? t_.apply(op, {a}) : a; }
  TermId scaled_second() { return node_.arg("alpha").real() == 1 ? at(1) : times(at(1), at(2)); }

  TermId limited(ScalarOp op, TermId a, size_t limit) {
    return node_.args[limit].is_none() ? a : t_.apply(op, {a, at(limit)});
  }

  TermId over_one_plus_exp(TermId numerator, TermId a) {
    return t_.apply(S::Div, {numerator, plus(number(1), t_.apply(S::Exp, {t_.apply(S::Neg, {a})}))});
  }

  TermId gelu(TermId a) {
    const auto by_tanh = [&] {
      const TermId cubic = plus(a, times(number(0.044715), times(times(a, a), a)));
      return t_.apply(S::Tanh, {times(number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi), cubic)});
    };
    const TermId gate = node_.arg("approximate").as<std::string>() == "tanh"
                            ? by_tanh()
                            : t_.apply(S::Erf, {times(a, number(std::numbers::sqrt2 / 2))});
    return times(times(number(0.5), a), plus(number(1), gate));
  }

  TermId rounded_to_decimals(TermId a, int64_t decimals) {
    if (decimals == 0 || !is_float(dtype_)) return stepped(S::Round, a);
    const TermId scale = number(std::pow(10.0, static_cast<double>(std::abs(decimals))));
    const auto [there, back] = decimals > 0 ? std::pair(S::Mul, S::Div) : std::pair(S::Div, S::Mul);
    return t_.apply(back, {t_.apply(S::Round, {t_.apply(there, {a, scale})}), scale});
  }

  TermId multiplied_out(TermId base, int64_t exponent) {
    if (exponent < 0) return multiplied_out(t_.apply(S::Div, {number(1), base}), -exponent);
    if (exponent < 2) return exponent == 0 ? number(1) : base;
    const TermId half = multiplied_out(base, exponent / 2);
    return exponent % 2 == 0 ? times(half, half) : times(times(half, half), base);
  }

  TermId power(TermId base, TermId exponent) {
    constexpr double kLargest = 32;
    const TermId exact = t_.apply(S::Pow, {base, exponent});
    if (!is_external_ || !node_.args[1].is_number()) return exact;
    const double real = node_.args[1].real();
    if (is_float(dtype_) && std::abs(real) == 0.5)
      return t_.either(exact, t_.apply(real > 0 ? S::Sqrt : S::Rsqrt, {base}));
    const bool is_small = real == std::trunc(real) && real < kLargest && real > (is_float(dtype_) ? -kLargest : -1);
    return is_small ? t_.either(exact, multiplied_out(base, static_cast<int64_t>(real))) : exact;
  }

  TermId quotient(TermId a, TermId b) {
    const Argument& mode = node_.arg("rounding_mode");
    if (!mode.is_none() && mode.as<std::string>() == "floor") return t_.apply(S::FloorDiv, {a, b});
    TermId exact = t_.apply(S::Div, {a, b});
    if (is_external_ && is_float(dtype_) && node_.args[1].is_number())
      exact = t_.either(exact, times(a, number(1 / node_.args[1].real())));
    return mode.is_none() ? exact : stepped(S::Trunc, is_half(dtype_) ? t_.may_round(exact, dtype_) : exact);
  }

  Terms& t_;
  const Node& node_;
  DType dtype_;
  std::span<const std::optional<TermId>> tensors_;
  bool is_external_;
};

}  // namespace

TermId literal_term(Terms& terms, const Argument& number, DType dtype) {
  const TermId written =
      number.is<double>() ? terms.number(DType::F64, number.real()) : terms.constant(DType::I64, {number.integer()});
  return terms.cast(terms.cast(written, dtype), held_as(dtype));
}

TermId pointwise_meaning(Terms& terms, const Node& node, DType dtype, std::span<const std::optional<TermId>> tensors,
                         bool is_external) {
  return Pointwise(terms, node, dtype, tensors, is_external).meaning();
}

}  // namespace fuseproof::checker::values
