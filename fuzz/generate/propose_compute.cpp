#include <algorithm>
#include <limits>

#include "fuzz/cases/resize.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

DType draw_dtype(Draft& draft) {
  return draft.choices().percent(60) ? draft.choices().one_of(draft.swarm().dtypes)
                                     : draft.choices().one_of(kAllDTypes);
}
/// A tensor that broadcasts to `partner`, or a number.
Argument draw_operand(Draft& draft, ValueId partner, int64_t tensor_chance = 70) {
  const TensorType type = draft.type_of(partner);
  Value other = draft.choices().percent(tensor_chance) ? draft.pick_broadcasting_to(type.shape) : std::nullopt;
  // An operator on two equal tensors says little, so that is made rarer.
  if (other == partner) other = draft.pick_broadcasting_to(type.shape);
  if (other && draft.choices().percent(5)) other = draft.pick();
  return other ? Argument{*other} : draw_number(draft, type.dtype);
}

void binary(Draft& draft, Op op, std::vector<Keyword> keywords = {}) {
  const ValueId x = draft.pick();
  const bool takes_numbers = info_of(op).params[1].kind == ParamKind::Operand;
  ArgumentList args = {{x}, draw_operand(draft, x, takes_numbers ? 70 : 100)};
  if (!args[1].is_value() && !takes_numbers) return;
  if ((args[1].is_value() || info_of(op).params[0].kind == ParamKind::Operand) && draft.choices().percent(30))
    std::swap(args[0], args[1]);
  draft.add(op, std::move(args), std::move(keywords));
}

void propose_cast_of(Draft& draft, ValueId x) {
  const DType dtype = draw_dtype(draft);
  if (is_float(draft.type_of(x).dtype) && is_integer(dtype)) {
    const int64_t limit = draft.choices().percent(25) && !is_half(draft.type_of(x).dtype)
                              ? int64_t{1} << ((8 * size_of(dtype)) - 2)
                              : 100;
    x = draft
            .add(Op::Clamp,
                 {{x}, integer(dtype == DType::U8 ? 0 : -limit), integer(dtype == DType::U8 ? 2 * limit : limit)})
            .value_or(x);
  }
  draft.add(Op::To, {{x}, {dtype}, {false}, {draft.choices().percent(5)}});
}

/// The dtype that a sum is asked for. A float is never summed as an integer, which might not hold it.
Argument draw_accumulator(Draft& draft, DType operand) {
  if (!draft.choices().percent(25)) return {};
  return {is_float(operand) ? draw_float_dtype(draft) : draw_dtype(draft)};
}

}  // namespace

void propose_arithmetic(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId x = draft.pick();
  const DType dtype = draft.type_of(x).dtype;
  switch (choices.between(0, 11)) {
    case 0: draft.add(choices.one_of({Op::Neg, Op::Abs, Op::Relu, Op::Relu, Op::Clone, Op::Contiguous}), {{x}}); break;
    case 1: binary(draft, choices.one_of({Op::Maximum, Op::Minimum})); break;
    case 2: {
      const Op op = choices.one_of({Op::Add, Op::Sub});
      binary(draft, op, {{"alpha", draw_number(draft, dtype)}});
      break;
    }
    case 3:
      if (choices.percent(30)) {
        draft.add(Op::Hardtanh, {{x}, integer(choices.between(-3, 0)), integer(choices.between(1, 9))});
      } else {
        draft.add(Op::Clamp, {{x},
                              choices.percent(80) ? draw_operand(draft, x, 20) : Argument{},
                              choices.percent(60) ? draw_operand(draft, x, 20) : Argument{}});
      }
      break;
    case 4: draft.add(Op::LeakyRelu, {{x}, {choices.one_of({0.01, 0.25, -2.0})}}); break;
    default: binary(draft, choices.one_of({Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Mul}));
  }
}

void propose_math(Draft& draft) {
  Choices& choices = draft.choices();
  ValueId x = draft.pick();
  const Op op = choices.one_of({Op::Sqrt, Op::Rsqrt, Op::Log, Op::Exp, Op::Sin, Op::Cos, Op::Tanh, Op::Erf, Op::Sigmoid,
                                Op::Gelu, Op::Silu, Op::Pow});
  if (op == Op::Pow && choices.percent(35)) {
    binary(draft, op);
  } else if (op == Op::Pow) {
    draft.add(
        op, {{x}, choices.percent(70) ? integer(choices.between(-1, 3)) : Argument{choices.one_of({0.5, -1.5, 2.0})}});
  } else if (op == Op::Gelu && choices.percent(50)) {
    draft.add(op, {{x}, {std::string("tanh")}});
  } else {
    // Otherwise half of the results would be NaN, which hides what comes after.
    if ((op == Op::Sqrt || op == Op::Rsqrt || op == Op::Log) && choices.percent(75))
      x = draft.add(Op::Abs, {{x}}).value_or(x);
    draft.add(op, {{x}});
  }
}

void propose_division(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId x = draft.pick();
  const Op op = choices.one_of({Op::Div, Op::Div, Op::Div, Op::Reciprocal, Op::Remainder, Op::FloorDivide});
  if (op == Op::Reciprocal) {
    draft.add(op, {{x}});
    return;
  }
  Argument divisor = draw_operand(draft, x, 55);
  if (divisor.is_value()) {
    // An odd integer is not 0. A float is left as it is.
    divisor = {draft.add(Op::BitwiseOr, {divisor, integer(1)}).value_or(divisor.value())};
  } else if (divisor.real() == 0) {
    divisor = integer(3);
  }
  const bool rounds = op == Op::Div && choices.percent(30);
  draft.add(op, {{x}, divisor},
            rounds ? std::vector<Keyword>{{"rounding_mode", {std::string(choices.one_of({"trunc", "floor"}))}}}
                   : std::vector<Keyword>{});
}

void propose_rounding(Draft& draft) {
  const Op op = draft.choices().one_of({Op::Floor, Op::Ceil, Op::Round, Op::Trunc, Op::Sign});
  ArgumentList args = {{draft.pick()}};
  if (op == Op::Round && draft.choices().percent(20)) args.push_back(integer(draft.choices().between(-1, 2)));
  draft.add(op, std::move(args));
}

void propose_logic(Draft& draft) {
  Choices& choices = draft.choices();
  const auto comparison = [&] { return choices.one_of({Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge}); };
  const ValueId x = draft.pick();
  switch (choices.between(0, 5)) {
    case 0: draft.add(choices.one_of({Op::LogicalNot, Op::BitwiseNot}), {{x}}); return;
    case 1: binary(draft, choices.one_of({Op::LogicalAnd, Op::LogicalOr})); return;
    case 2: binary(draft, choices.one_of({Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor})); return;
    case 3: binary(draft, comparison()); return;
    default: break;
  }
  Value mask = draft.pick_broadcasting_to(draft.type_of(x).shape);
  if (mask && draft.type_of(*mask).dtype != DType::Bool) {
    const Op op = comparison();
    mask = draft.add(op, {{*mask}, draw_number(draft, draft.type_of(*mask).dtype)});
  }
  if (!mask) return;
  if (choices.percent(60)) {
    draft.add(Op::Where, {{*mask}, {x}, draw_operand(draft, x)});
  } else {
    draft.add(Op::MaskedFill, {{x}, {*mask}, draw_operand(draft, x, 10)});
  }
}

void propose_cast(Draft& draft) { propose_cast_of(draft, draft.pick()); }

void propose_creator(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId like = draft.pick();
  const DType dtype = draw_dtype(draft);
  Shape shape = draft.type_of(like).shape;
  if (shape.size() > 1 && choices.percent(60)) shape = {shape.back()};
  const Op op = choices.one_of({Op::Tensor, Op::Tensor, Op::Arange, Op::Arange, Op::Zeros, Op::Ones, Op::Full,
                                Op::ZerosLike, Op::OnesLike, Op::FullLike});
  if (op == Op::Tensor) {
    add_literal_tensor(draft, dtype, element_count(shape) <= 32 ? shape : Shape{});
  } else if (op == Op::Arange) {
    const int64_t start = choices.between(-4, 4);
    const auto step = choices.one_of<int64_t>({1, 1, 2, -1});
    const bool in_quarters = is_float(dtype) && choices.percent(30);
    const auto number = [&](int64_t n) { return in_quarters ? Argument{static_cast<double>(n) / 4} : integer(n); };
    draft.add(op, {number(start), number(start + (step * (shape.empty() ? 1 : shape.back()))), number(step), {dtype}});
  } else {
    ArgumentList args = {info_of(op).params[0].kind == ParamKind::Tensor ? Argument{like} : Argument::list_of(shape)};
    if (op == Op::Full || op == Op::FullLike) args.push_back(draw_number(draft, dtype));
    draft.add(op, std::move(args), {{"dtype", choices.percent(70) ? Argument{dtype} : Argument{}}});
  }
}

void propose_view(Draft& draft) {
  const ValueId x = draft.pick();
  const Value view = propose_view_of(draft, x);
  // A tensor meets another view of itself, so that one kernel reads a storage in two orders.
  if (view && draft.choices().percent(15)) draft.add(Op::Add, {{x}, {*view}});
}

void propose_reduction(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId x = draft.pick();
  const TensorType type = draft.type_of(x);
  const Op op = choices.one_of({Op::Sum, Op::Sum, Op::Sum, Op::Sum, Op::Sum, Op::Mean, Op::Mean, Op::Prod, Op::Var,
                                Op::Amax, Op::Amin, Op::Argmax, Op::Argmin, Op::Any, Op::All});
  const OpInfo& info = info_of(op);
  Argument dims = choices.percent(88) ? draw_axis(draft, type.shape.size()) : Argument{};
  if (info.params[1].kind == ParamKind::Ints && !dims.is_none()) {
    dims = {choices.percent(30) ? ArgumentList{dims, draw_axis(draft, type.shape.size())} : ArgumentList{dims}};
  }
  std::vector<Keyword> keywords = {{"keepdim", {!dims.is_none() && choices.percent(45)}}};
  if (info.position_of("dtype")) keywords.push_back({"dtype", draw_accumulator(draft, type.dtype)});
  if (op == Op::Var && choices.percent(50)) keywords.push_back({"correction", integer(choices.between(0, 2))});
  const Value result = draft.add(op, {{x}, dims}, std::move(keywords));
  if (result && draft.swarm().has(Feature::Casts) && choices.percent(25)) propose_cast_of(draft, *result);
}

void propose_scan(Draft& draft) {
  const ValueId x = draft.pick();
  const TensorType type = draft.type_of(x);
  draft.add(Op::Cumsum, {{x}, draw_axis(draft, type.shape.size()), draw_accumulator(draft, type.dtype)});
}

void propose_composite(Draft& draft) {
  Choices& choices = draft.choices();
  const ValueId x = draft.pick();
  const TensorType type = draft.type_of(x);
  const Op op = choices.one_of({Op::Softmax, Op::LogSoftmax, Op::LayerNorm, Op::RmsNorm});
  if (op == Op::Softmax || op == Op::LogSoftmax) {
    draft.add(op, {{x},
                   draw_axis(draft, type.shape.size()),
                   choices.percent(20) ? Argument{draw_float_dtype(draft)} : Argument{}});
    return;
  }
  if (type.shape.empty()) return;
  const Shape normalized(type.shape.end() - (type.shape.size() > 1 && choices.percent(20) ? 2 : 1), type.shape.end());
  const auto parameter = [&] {
    const Value value = draft.pick(
        [&](ValueId v) { return draft.type_of(v).shape == normalized && draft.type_of(v).dtype == type.dtype; });
    return value && choices.percent(75) ? Argument{*value} : Argument{};
  };
  ArgumentList args = {{x}, Argument::list_of(normalized), parameter()};
  if (op == Op::LayerNorm) args.push_back(parameter());
  if (choices.percent(50)) args.push_back({0.001});
  draft.add(op, std::move(args));
}

void propose_matmul(Draft& draft) {
  constexpr int64_t kMostProducts = 100'000;
  const ValueId left = draft.pick();
  const TensorType type = draft.type_of(left);
  if (type.shape.empty()) return;
  const int64_t length = type.shape.back();
  Value right = draft.pick([&](ValueId v) {
    const TensorType other = draft.type_of(v);
    const size_t rank = other.shape.size();
    return other.dtype == type.dtype && rank > 0 &&
           (other.shape.back() == length || other.shape[rank - std::min<size_t>(rank, 2)] == length) &&
           element_count(type.shape) * element_count(other.shape) <= kMostProducts * std::max<int64_t>(length, 1);
  });
  if (!right) return;
  const Shape shape = draft.type_of(*right).shape;
  if (shape.size() > 1 && shape[shape.size() - 2] != length)
    right = draft.add(Op::Transpose, {{*right}, integer(-1), integer(-2)});
  if (right) draft.add(Op::Matmul, {{left}, {*right}});
}

void propose_listed_operator(Draft& draft) {
  Choices& choices = draft.choices();
  const int64_t kind = choices.between(0, 9);
  const std::optional<Op> op = kind == 0 ? choices.one_of({Op::Sort, Op::TopK, Op::Tril, Op::Triu})
                                         : draw_operator(draft, kind <= 2 ? Family::Reduce : Family::Pointwise);
  if (!op) return;
  const OpInfo& info = info_of(*op);
  const ValueId x = draft.pick([&](ValueId value) { return accepts(info, draft.type_of(value).dtype); })
                        .value_or(draft.visible().back());
  const TensorType type = draft.type_of(x);
  ArgumentList args = {{x}};
  for (const Param& param : std::span(info.params).subspan(1)) {
    if (param.default_value && choices.percent(50)) {
      args.push_back(*param.default_value);
    } else if (param.kind == ParamKind::Operand) {
      args.push_back(draw_operand(draft, x));
    } else if (param.kind == ParamKind::Tensor || param.kind == ParamKind::Mask) {
      args.push_back({draft.pick_broadcasting_to(type.shape).value_or(x)});
    } else if (param.kind == ParamKind::Number) {
      args.push_back(draw_number_for(draft, param, type.dtype));
    } else if (param.kind == ParamKind::Bool) {
      args.push_back({choices.percent(50)});
    } else if (param.kind == ParamKind::Int || param.kind == ParamKind::Ints) {
      args.push_back(is_axis(param.name) ? draw_axis(draft, type.shape.size()) : integer(choices.between(-1, 3)));
    } else {
      internal_error("{} needs a proposal of its own, for its parameter '{}'", info.name, param.name);
    }
  }
  draft.add(info.op, std::move(args));
}

DType draw_float_dtype(Draft& draft) {
  return draft.choices().one_of({DType::F16, DType::BF16, DType::F32, DType::F64});
}

Argument draw_axis(Draft& draft, size_t rank) {
  const auto count = static_cast<int64_t>(std::max<size_t>(rank, 1));
  return integer(draft.choices().between(-count, count - 1));
}

}  // namespace fuseproof::fuzz
