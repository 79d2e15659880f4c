#include "oracle/reference/operators.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "oracle/reference/create.h"
#include "oracle/reference/dtypes.h"
#include "oracle/reference/scalar.h"
#include "oracle/reference/sorting.h"
#include "oracle/reference/views.h"

namespace fuseproof::reference {
namespace {

using enum DType;
using enum Response;
using P = const Point&;
using IP = const IntegerPoint&;

constexpr bool kWideNumbers = true;
constexpr bool kDivides = true;
constexpr bool kMustRound = true;
constexpr bool kRereads = true;
constexpr bool kIsEquality = true;

template <MathFunction Function>
Operator function() {
  return {promoted_to_float, Arithmetical{nullptr, [](P p) { return p.math.apply(Function, p.a); }}};
}

template <class Relation, bool IsEquality = false>
Operator comparison() {
  const auto on_integers = [](IP p) -> int64_t { return Relation{}(p.a, p.b); };
  const auto on_floats = [](P p) {
    return compare_floats(p, [](double a, double b) { return Relation{}(a, b); }, IsEquality);
  };
  return {promoted, Arithmetical{on_integers, on_floats}, Tight, {always<Bool>}};
}

template <auto Rule>
std::optional<std::vector<Tensor>> one_view(const Node& node, const Tensor& self) {
  const std::optional<Tensor> view = Rule(node, self);
  return view ? std::optional(std::vector{*view}) : std::nullopt;
}

Operator viewing(ViewRule rule) { return {of_self, Viewing{}, Tight, {nullptr}, rule}; }

Element first(P p) { return p.a; }

/// Within one binade the mantissa is the operand scaled exactly. Across two it jumps, and nothing is decided.
Element mantissa_or_exponent(P p) {
  const auto exponent_of = [](double x) { return x == 0 || !std::isfinite(x) ? 0 : std::ilogb(x) + 1; };
  const int exponent = exponent_of(p.a.real);
  const bool is_in_one_binade = !p.a.is_wild() && !p.a.may_be_zero() && exponent_of(p.a.low) == exponent_of(p.a.high);
  const auto scaled = [&](double x) { return std::ldexp(x, -exponent); };
  const Element part =
      p.result == 0 ? Element{0, scaled(p.a.real), scaled(p.a.low), scaled(p.a.high)} : Element::of_integer(exponent);
  return part.undecided_if(!p.a.is_point() && !is_in_one_binade);
}

/// It has no `default:`, so the build fails until a new row of ops.def has its entry here.
Operator entry_of(Op op) {
  switch (op) {
    // Creators.
    case Op::Tensor: return {of_data, Creation{data_shape, data_elements}};
    case Op::Zeros: return {always<F32>, Creation{asked_size, zeros}};
    case Op::Ones: return {always<F32>, Creation{asked_size, ones}};
    case Op::Full: return {of_fill_value, Creation{asked_size, fill_values}};
    case Op::Arange: return {of_range, Creation{range_shape, range_elements}};
    case Op::ZerosLike: return {of_self, Creation{own_shape, zeros}};
    case Op::OnesLike: return {of_self, Creation{own_shape, ones}};
    case Op::FullLike: return {of_self, Creation{own_shape, fill_values}};
    case Op::Randn: return {always<F32>, Creation{asked_size, normal_draws}};
    case Op::Randint: return {always<I64>, Creation{asked_size, integer_draws}};
    case Op::Load: return {always<F32>, Creation{asked_size, loaded_elements}};
    case Op::Empty: return {always<F32>, Creation{asked_size, junk}};

    // Pointwise operators of one tensor.
    case Op::Neg:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return wrapping_mul(p.a, -1); },
                                     [](P p) { return Arithmetic::neg(p.a); }}};
    case Op::Abs:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a < 0 ? wrapping_mul(p.a, -1) : p.a; },
                                     [](P p) { return Arithmetic::abs(p.a); }}};
    case Op::Sign:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return std::clamp<int64_t>(p.a, -1, 1); },
                                     [](P p) { return Arithmetic::step(p.a, sign_of); }}};
    case Op::Sqrt: return {promoted_to_float, Arithmetical{nullptr, [](P p) { return p.math.sqrt(p.a); }}};
    case Op::Reciprocal:
      return {promoted_to_float, Arithmetical{nullptr, [](P p) { return p.math.div(p.math.constant(1), p.a); }}};
    case Op::Rsqrt: return function<MathFunction::Rsqrt>();
    case Op::Exp: return function<MathFunction::Exp>();
    case Op::Log: return function<MathFunction::Log>();
    case Op::Sin: return function<MathFunction::Sin>();
    case Op::Cos: return function<MathFunction::Cos>();
    case Op::Tanh: return function<MathFunction::Tanh>();
    case Op::Erf: return function<MathFunction::Erf>();
    case Op::Expm1: return function<MathFunction::Expm1>();
    case Op::Log1p: return function<MathFunction::Log1p>();
    case Op::Asin: return function<MathFunction::Asin>();
    case Op::Acos: return function<MathFunction::Acos>();
    case Op::Atan: return function<MathFunction::Atan>();
    case Op::Sinh: return function<MathFunction::Sinh>();
    case Op::Cosh:
      return {promoted_to_float,
              Arithmetical{nullptr, [](P p) { return p.math.apply(MathFunction::Cosh, Arithmetic::abs(p.a)); }}};
    case Op::Sigmoid:
      return {promoted_to_float, Arithmetical{nullptr, [](P p) { return over_one_plus_exp(p, p.math.constant(1)); }}};
    case Op::Silu: return {promoted, Arithmetical{nullptr, silu}};
    case Op::Gelu: return {promoted, Arithmetical{nullptr, gelu}};
    case Op::Floor:
      return {promoted,
              Arithmetical{[](IP p) -> int64_t { return p.a; },
                           [](P p) { return Arithmetic::step(p.a, [](double x) { return std::floor(x); }); }}};
    case Op::Ceil:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a; },
                                     [](P p) { return Arithmetic::step(p.a, [](double x) { return std::ceil(x); }); }}};
    case Op::Trunc:
      return {promoted,
              Arithmetical{[](IP p) -> int64_t { return p.a; },
                           [](P p) { return Arithmetic::step(p.a, [](double x) { return std::trunc(x); }); }}};
    case Op::Round: return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a; }, round_to_decimals}};
    case Op::Relu:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return std::max<int64_t>(p.a, 0); },
                                     [](P p) { return Arithmetic::max(p.a, p.math.constant(0)); }}};
    case Op::LeakyRelu: return {promoted, Arithmetical{nullptr, leaky_relu, kWideNumbers}};
    case Op::Hardtanh:
    case Op::Clamp: return {promoted, Arithmetical{clamp_integer, clamp_float}};
    case Op::Frexp: return {promoted, Arithmetical{nullptr, mantissa_or_exponent}, Tight, {nullptr, always<I32>}};
    case Op::LogicalNot: return {always<Bool>, Arithmetical{[](IP p) -> int64_t { return 1 - p.a; }, nullptr}};
    case Op::BitwiseNot:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return p.dtype == Bool ? 1 - p.a : ~p.a; }, nullptr}};

    // Pointwise operators of several.
    case Op::Add:
      return {promoted,
              Arithmetical{[](IP p) -> int64_t { return wrapping_add(p.a, wrapping_mul(p.b, p.c)); },
                           [](P p) { return p.math.add(p.a, times_alpha(p)); }, kWideNumbers},
              Linear};
    case Op::Sub:
      return {promoted,
              Arithmetical{[](IP p) -> int64_t { return wrapping_add(p.a, wrapping_mul(wrapping_mul(p.b, p.c), -1)); },
                           [](P p) { return p.math.sub(p.a, times_alpha(p)); }, kWideNumbers},
              Linear};
    case Op::Mul:
      return {promoted,
              Arithmetical{[](IP p) -> int64_t { return wrapping_mul(p.a, p.b); },
                           [](P p) { return p.math.mul(p.a, p.b); }, kWideNumbers},
              Curved};
    case Op::Div: return {of_quotient, Arithmetical{integer_quotient, float_quotient, kWideNumbers, kDivides}, Curved};
    case Op::FloorDivide:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return floored_quotient(p.a, p.b); },
                                     [](P p) { return p.math.floor_divide(p.a, p.b); }, kWideNumbers, kDivides}};
    case Op::Remainder:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return floored_remainder(p.a, p.b); },
                                     [](P p) { return p.math.remainder(p.a, p.b); }, !kWideNumbers, kDivides}};
    case Op::Pow:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return integer_power(p.a, p.b); },
                                     [](P p) { return p.math.pow(p.a, p.b); }}};
    case Op::Maximum:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return std::max(p.a, p.b); },
                                     [](P p) { return Arithmetic::max(p.a, p.b); }}};
    case Op::Minimum:
      return {promoted, Arithmetical{[](IP p) -> int64_t { return std::min(p.a, p.b); },
                                     [](P p) { return Arithmetic::min(p.a, p.b); }}};
    case Op::Eq: return comparison<std::equal_to<>, kIsEquality>();
    case Op::Ne: return comparison<std::not_equal_to<>, kIsEquality>();
    case Op::Lt: return comparison<std::less<>>();
    case Op::Le: return comparison<std::less_equal<>>();
    case Op::Gt: return comparison<std::greater<>>();
    case Op::Ge: return comparison<std::greater_equal<>>();
    case Op::LogicalAnd: return {always<Bool>, Arithmetical{[](IP p) -> int64_t { return p.a & p.b; }, nullptr}};
    case Op::LogicalOr: return {always<Bool>, Arithmetical{[](IP p) -> int64_t { return p.a | p.b; }, nullptr}};
    case Op::BitwiseAnd: return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a & p.b; }, nullptr}};
    case Op::BitwiseOr: return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a | p.b; }, nullptr}};
    case Op::BitwiseXor: return {promoted, Arithmetical{[](IP p) -> int64_t { return p.a ^ p.b; }, nullptr}};

    // Selections, copies and writes.
    case Op::Where:
    case Op::Choose: return {promoted, Selection{[](P p) { return choose(p.dtype, p.a, p.b, p.c); }}};
    case Op::MaskedFill: return {of_self, Selection{[](P p) { return choose(p.dtype, p.b, p.c, p.a); }}};
    case Op::Within: return {of_self, Selection{with_slack}};
    case Op::Clone: return {of_self, Selection{first}};
    case Op::Contiguous: return {of_self, Selection{first}, Tight, {nullptr}, one_view<itself_if_dense>};
    case Op::To: return {of_self, Selection{first, kMustRound}, Tight, {nullptr}, one_view<itself_if_unchanged>};
    case Op::Copy:
    case Op::Fill: return {of_self, Selection{[](P p) { return p.b; }, kMustRound}};
    case Op::Zero: return {of_self, Selection{[](P /*p*/) { return Element{}; }, kMustRound}};

    // Operators on rows.
    case Op::Sum: return {widened, Reduction{integer_sum, float_sum}, Linear};
    case Op::Mean: return {of_self, Reduction{nullptr, float_mean}, Linear};
    case Op::Prod: return {widened, Reduction{integer_product, float_product}, Curved};
    case Op::Var: return {of_self, Reduction{nullptr, variance, kRereads}, Curved};
    case Op::Amax: return {of_self, Reduction{largest_integer, largest_float}, Tight};
    case Op::Amin: return {of_self, Reduction{smallest_integer, smallest_float}, Tight};
    case Op::Argmax:
      return {of_self, Reduction{position_of_largest_integer, position_of_largest_float}, Tight, {always<I64>}};
    case Op::Argmin:
      return {of_self, Reduction{position_of_smallest_integer, position_of_smallest_float}, Tight, {always<I64>}};
    case Op::Any: return {always<Bool>, Reduction{integer_sum, nullptr}, Tight, {of_truth}};
    case Op::All: return {always<Bool>, Reduction{integer_product, nullptr}, Tight, {of_truth}};
    case Op::Cumsum: return {widened, RowMap{.of_row = running_sums, .is_scan = true}, Linear};
    case Op::Softmax: return {of_self, RowMap{softmax, kRereads}, Normalised};
    case Op::LogSoftmax: return {of_self, RowMap{log_softmax, kRereads}, Normalised};
    case Op::LayerNorm: return {of_self, RowMap{layer_norm, kRereads}, Normalised};
    case Op::RmsNorm: return {of_self, RowMap{rms_norm, kRereads}, Normalised};
    case Op::Sort: return {of_self, RowMap{sorted}, Tight, {nullptr, always<I64>}};
    case Op::Matmul: return {of_self, Contraction{}, Linear};

    // Views.
    case Op::View:
    case Op::Reshape: return viewing(one_view<reshaped_view>);
    case Op::Permute: return viewing(one_view<permuted>);
    case Op::Transpose: return viewing(one_view<transposed>);
    case Op::Expand: return viewing(one_view<expanded>);
    case Op::Slice: return viewing(one_view<sliced>);
    case Op::Select: return viewing(one_view<selected>);
    case Op::Squeeze: return viewing(one_view<squeezed>);
    case Op::Unsqueeze: return viewing(one_view<unsqueezed>);
    case Op::Diagonal: return viewing(one_view<diagonal>);
    case Op::Unfold: return viewing(one_view<windows>);
    case Op::AsStrided: return viewing(one_view<strided>);
    case Op::Detach: return viewing(one_view<itself>);
    case Op::Split: return viewing(pieces);

    // Moves and indexing.
    case Op::Cat: return {joined, Rearrangement{concatenation}};
    case Op::Flip: return {of_self, Rearrangement{reversal}};
    case Op::Roll: return {of_self, Rearrangement{rotation}};
    case Op::Repeat: return {of_self, Rearrangement{repetition}};
    case Op::Pad: return {of_self, Rearrangement{padding}};
    case Op::SliceScatter: return {of_self, Rearrangement{slice_replacement}};
    case Op::SelectScatter: return {of_self, Rearrangement{select_replacement}};
    case Op::IndexSelect: return {of_self, Gathering{selected_shape}};
    case Op::Gather: return {of_self, Gathering{index_shape}};
    case Op::Scatter:
    case Op::ScatterAdd:
    case Op::IndexPut:
    case Op::IndexAdd:
    case Op::IndexCopy: return {of_self, Scattering{}};

    // Structure.
    case Op::Print:
    case Op::If:
    case Op::For:
    case Op::Call:
    case Op::Apart:
    case Op::Either:
      // A derived operator is expanded before anything here sees it.
#define FUSEPROOF_OP(id, ...) case Op::id:
#include "compiler/ir/derived.def"
#undef FUSEPROOF_OP
      return {of_self, Structure{}};
  }
  internal_error("the operator table is damaged");
}

/// The shape of the results of each kind of index map.
struct ShapeOf {
  const Node& node;
  const Tensors& tensors;

  const Tensor& self() const { return tensors[node.self()]; }

  Shape broadcast() const {
    Shape shape;
    for (ValueId operand : node.operands()) shape = joint_shape(shape, tensors[operand].type.shape);
    return shape;
  }

  Shape operator()(const Creation& map) const { return map.shape(node, tensors); }
  Shape operator()(const Arithmetical& /*map*/) const { return broadcast(); }
  Shape operator()(const Selection& /*map*/) const { return broadcast(); }
  Shape operator()(const Reduction& /*map*/) const { return reduced_shape(node, self().type.shape); }
  Shape operator()(const RowMap& /*map*/) const { return self().type.shape; }
  Shape operator()(const Contraction& /*map*/) const { return matmul_shape(self(), tensors[node.args[1].value()]); }
  Shape operator()(const Rearrangement& map) const { return map.pieces(node, tensors).shape; }
  Shape operator()(const Gathering& map) const { return map.shape(node, tensors); }
  Shape operator()(const Scattering& /*map*/) const { return self().type.shape; }
  Shape operator()(const Viewing& /*map*/) const { return asked_shape(node, self()); }
  Shape operator()(const Structure& /*map*/) const { internal_error("{} computes nothing", node.name()); }
};

}  // namespace

const Operator& operator_of(const Node& node) {
  static const std::vector<Operator> table = [] {
    std::vector<Operator> entries;
    for (const OpInfo& info : all_ops()) entries.push_back(entry_of(info.op));
    return entries;
  }();
  return table[index_of(node.op)];
}

DType computed_dtype(const Node& node, const Tensors& tensors) {
  const Argument& asked = node.arg("dtype");
  return asked.is_none() ? operator_of(node).computes_in(node, tensors) : asked.as<DType>();
}

DType result_dtype(const Node& node, const Tensors& tensors, size_t result) {
  const DtypeRule rule = operator_of(node).results.at(result);
  return (rule != nullptr ? rule : computed_dtype)(node, tensors);
}

Shape result_shape(const Node& node, const Tensors& tensors) {
  return std::visit(ShapeOf{node, tensors}, operator_of(node).map);
}

std::vector<TensorType> result_types(const Node& node, const Tensors& tensors) {
  std::vector<TensorType> types(operator_of(node).results.size(),
                                TensorType::contiguous(F32, result_shape(node, tensors)));
  for (size_t i = 0; i < types.size(); ++i) types[i].dtype = result_dtype(node, tensors, i);
  return types;
}

std::optional<std::vector<Tensor>> view_results(const Node& node, const Tensors& tensors) {
  const ViewRule rule = operator_of(node).view;
  return rule != nullptr ? rule(node, tensors[node.self()]) : std::nullopt;
}

Move move_of(const Node& node, const Tensors& tensors) {
  return std::get<Rearrangement>(operator_of(node).map).pieces(node, tensors);
}

}  // namespace fuseproof::reference
