#include "compiler/derived/derivatives.h"

#include <algorithm>
#include <numeric>

#include "compiler/derived/definitions.h"
#include "compiler/derived/pointwise_derivatives.h"

namespace fuseproof::derived {
namespace {

using enum Op;

/// Libraries arrange the few products and quotients of a derivative in other orders.
constexpr Slack kOfAFormula{8, 1};

Argument flattened(Builder& b, const Argument& x) { return b(Reshape, x, Shape{element_count(b.shape(x))}); }

/// The axes that a reduction, a softmax or a norm works along, and its operand in the dtype that it computes in.
struct Rows {
  Rows(Builder& b, const Node& node) : x(b(To, node.args[0], b.dtype({node.results[0]}))), kept(b.shape(x)) {
    Shape axes = node.arg("dim").integers();
    if (axes.empty()) {
      axes.resize(node.arg("normalized_shape").is_none() ? kept.size()
                                                         : node.arg("normalized_shape").integers().size());
      std::iota(axes.begin(), axes.end(), -std::ssize(axes));
    }
    if (kept.empty()) axes.clear();
    for (int64_t axis : axes) length *= static_cast<double>(std::exchange(kept[b.axis(x, axis)], 1));
    dims = argument_of(axes);
  }

  Argument sum(Builder& b, const Argument& of) const { return b(Sum, of, dims, true); }

  Argument x;
  Shape kept;  ///< This is the operand's shape, with 1 along those axes.
  Argument dims;
  double length = 1;
};

/// The product of the others, which is the whole product over the element unless the row has a zero.
Argument of_product(Builder& b, const Rows& rows, const Argument& adjoint) {
  if (rows.kept.empty()) return adjoint;
  const Argument is_zero = b(Eq, rows.x, 0);
  const Argument factors = b(Where, is_zero, 1, rows.x);
  Argument product = factors;
  for (int64_t axis : rows.dims.integers()) product = b(Prod, product, axis, true);
  const Argument own_zeros = b(To, is_zero, DType::I64);
  const Argument others_are_nonzero = b(Eq, rows.sum(b, is_zero), own_zeros);
  const auto length = static_cast<int64_t>(rows.length);
  const Argument others = b.within(b(Div, product, factors), {length + 8, length});
  return b(Mul, adjoint, b(Where, others_are_nonzero, others, 0));
}

Argument of_reduction(Builder& b, const Node& node, const Argument& result_adjoint) {
  const Rows rows(b, node);
  Argument adjoint = b(Expand, b(Reshape, result_adjoint, rows.kept), b.shape(rows.x));
  if (node.op == Sum || element_count(b.shape(rows.x)) == 0) return adjoint;
  if (node.op == Mean) return b.within(b(Div, adjoint, rows.length), {2, 1});
  if (node.op == Prod) return b.if_finite(of_product(b, rows, adjoint));
  if (node.op == Var) {
    const double correction = node.arg(node.arg("correction").is_none() ? "unbiased" : "correction").real();
    const Argument centred = b(Sub, rows.x, mean_to_centre_by(b, rows.x, rows.dims));
    return b.if_finite(
        b.within(b(Mul, b(Mul, adjoint, centred), 2 / std::max(rows.length - correction, 0.0)), kOfAFormula));
  }
  // The elements of a tie share the gradient.
  const Argument is_extreme = b(Eq, rows.x, b.if_finite(b(Reshape, node.results[0], rows.kept)));
  return b.within(b(Mul, b(Div, adjoint, rows.sum(b, is_extreme)), is_extreme), {2, 1});
}

/// Each term gets its own slack, since libraries multiply out the brackets.
Argument of_softmax(Builder& b, const Node& node, const Argument& adjoint) {
  const Rows rows(b, node);
  const Argument result{node.results[0]};
  const Argument loose = b.within(adjoint, kOfAFormula);
  if (node.op == LogSoftmax) {
    const Argument total = rows.sum(b, loose);
    return b(Sub, loose, b.within(b(Mul, b(Exp, result), total), kOfAFormula));
  }
  const Argument weighted = b(Mul, loose, result);
  // Fused attention gets this sum from its own result instead, so the adjoint's error does not cancel.
  const Argument total = rows.sum(b, b(Mul, b.within(adjoint, kOfAFormula), result));
  return b(Sub, weighted, b.within(b(Mul, result, total), kOfAFormula));
}

Argument of_norm(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  const Rows rows(b, node);
  if (position == 3 || element_count(b.shape(rows.x)) == 0) return adjoint;
  const auto mean = [&](const Argument& of) { return b.within(b(Div, rows.sum(b, of), rows.length), kOfAFormula); };
  const bool centres = node.op == LayerNorm;
  const Argument centred = centres ? b(Sub, rows.x, mean_to_centre_by(b, rows.x, rows.dims)) : rows.x;
  const double usual_eps = b.dtype(rows.x) == DType::F64 ? 0x1p-52 : 0x1p-23;
  const Argument eps = node.arg("eps").is_none() ? Argument{usual_eps} : node.arg("eps");
  const Argument scale = b.within(b(Rsqrt, b(Add, mean(b(Mul, centred, centred)), eps)), kOfAFormula);
  const Argument normal = b(Mul, centred, scale);
  const Argument loose = b.within(adjoint, kOfAFormula);
  if (position == 2) return b(Mul, loose, normal);

  const Argument scaled = node.arg("weight").is_value() ? b(Mul, loose, node.arg("weight")) : loose;
  Argument result = b(Sub, scaled, b(Mul, normal, mean(b(Mul, scaled, normal))));
  if (centres) result = b(Sub, result, mean(scaled));
  return b(Mul, result, scale);
}

Argument of_matmul(Builder& b, const Node& node, size_t position, Argument adjoint) {
  Argument left = node.args[0];
  Argument right = node.args[1];
  if (b.rank(right) == 1) std::tie(right, adjoint) = std::pair{b(Unsqueeze, right, -1), b(Unsqueeze, adjoint, -1)};
  if (b.rank(left) == 1) std::tie(left, adjoint) = std::pair{b(Unsqueeze, left, 0), b(Unsqueeze, adjoint, -2)};
  const Argument& own = position == 0 ? left : right;
  const Shape shape = b.shape(adjoint);
  const Shape of_own = b.shape(own);
  const int64_t members = element_count({shape.begin(), shape.end() - 2});
  // Libraries fold a batch that is broadcast into one long sum, where this adds up a product for each member of it.
  if (members > element_count({of_own.begin(), of_own.end() - 2}))
    adjoint = b.within(adjoint, {members * shape[shape.size() - 1 - position]});
  const Argument product =
      position == 0 ? b(Matmul, adjoint, b(Transpose, right, -1, -2)) : b(Matmul, b(Transpose, left, -1, -2), adjoint);
  return b(Reshape, summed_to(b, product, b.shape(own)), b.shape(node.args[position]));
}

/// A move is made again with positions in the place of one operand, and with one position too many for all else.
Argument of_move(Builder& b, const Node& node, size_t operand, const Argument& adjoint) {
  const Shape shape = b.shape({node.operands()[operand]});
  const int64_t count = element_count(shape);
  Node again = node;
  again.in_place = false;
  again.results.clear();
  size_t seen = 0;
  for (size_t i = 0; i < again.args.size(); ++i) {
    const Param& param = node.info().params[i];
    const bool is_index = param.name == "index" || param.kind == ParamKind::Indices;
    std::span whole(&again.args[i], 1);
    for_each_leaf(whole, [&](Argument& leaf) {
      if (leaf.is_number() && (param.name == "value" || param.name == "src")) leaf = {count};
      if (!leaf.is_value()) return;
      const bool is_wanted = seen++ == operand;
      if (!is_index) leaf = is_wanted ? b(View, b(Arange, count), shape) : b(Full, b.shape(leaf), count);
    });
  }
  return b(View, b(Slice, sent_back(b, adjoint, b.add(std::move(again)), count + 1), 0, 0, count), shape);
}

Argument of_accumulation(Builder& b, const Node& node, size_t position, const Argument& adjoint) {
  if (position == 0) return adjoint;
  if (node.op == IndexAdd) return b(Mul, b(IndexSelect, adjoint, node.args[1], node.args[2]), node.arg("alpha"));
  if (node.op == ScatterAdd && b.shape(node.args[2]) == b.shape(node.args[3]))
    return b(Gather, adjoint, node.args[1], node.args[2]);
  unsupported({}, "a gradient cannot be taken by the source of this {}", node.name());
}

/// The place among the statement's arguments of one of its tensors.
size_t position_of(const Node& node, size_t operand) {
  for (size_t position = 0; position < node.args.size(); ++position) {
    if (node.args[position].is_value() && operand-- == 0) return position;
  }
  return node.args.size();
}

}  // namespace

Argument summed_to(Builder& b, const Argument& x, const Shape& shape) {
  const Shape own = b.shape(x);
  if (own == shape) return x;
  const size_t added = own.size() - std::min(own.size(), shape.size());
  Shape dims;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] != 1 && (axis < added || shape[shape.size() - (own.size() - axis)] == 1))
      dims.push_back(static_cast<int64_t>(axis));
  }
  // Autograd may sum in several steps, and round each to 16 bits.
  return b(Reshape, dims.empty() ? x : b(Sum, b.within(x, {0, 1}), dims), shape);
}

Argument sent_back(Builder& b, const Argument& x, const Argument& positions, int64_t count) {
  Argument zeros = b(Zeros, Shape{count}, b.dtype(x));
  if (element_count(b.shape(x)) == 0) return zeros;
  const Argument index = flattened(b, positions);
  return b(IndexAdd, zeros, 0, index, flattened(b, x));
}

bool reads_forward_values(const Node& node) {
  constexpr auto kLinear = std::to_array({Neg, Add, Sub, To, Clone, Contiguous, Reshape, Sum, Mean, Cumsum, Within});
  const Family family = node.info().family;
  return family != Family::Move && family != Family::Write && std::ranges::count(kLinear, node.op) == 0;
}

Argument derivative(Builder& b, const Node& node, size_t operand, const Argument& adjoint) {
  const size_t position = position_of(node, operand);
  const Argument& dim = node.arg("dim");
  switch (node.op) {
    case Reshape: return b(Reshape, adjoint, b.shape(node.args[0]));
    case Cumsum: return b(Flip, b(Cumsum, b(Flip, b(To, adjoint, b.dtype(node.args[0])), dim), dim), dim);
    case Softmax:
    case LogSoftmax: return b.if_finite(of_softmax(b, node, adjoint));
    case LayerNorm:
    case RmsNorm: return b.if_finite(of_norm(b, node, position, adjoint));
    case Matmul: return of_matmul(b, node, position, adjoint);
    case Sort: return b(Scatter, b(ZerosLike, adjoint), dim, node.results[1], adjoint);
    case ScatterAdd:
    case IndexAdd: return of_accumulation(b, node, position, adjoint);
    case IndexPut:
      if (node.arg("accumulate").as<bool>()) return of_accumulation(b, node, operand, adjoint);
      break;
    default: break;
  }
  const Family family = node.info().family;
  if (family == Family::Reduce) return of_reduction(b, node, adjoint);
  if (family == Family::Move || family == Family::Indexed) return of_move(b, node, operand, adjoint);
  return pointwise_derivative(b, node, position, adjoint);
}

}  // namespace fuseproof::derived
