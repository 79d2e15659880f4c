#include <cmath>

#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

using enum Op;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

/// A factor may be applied to an operand of a product, where the definition applies it to the result.
constexpr Slack kOfAMovedFactor{4, 1};

Argument product_of_rank(Builder& b, const Argument& left, const Argument& right, int64_t rank) {
  if (b.rank(left) != rank || b.rank(right) != rank || (rank == 3 && b.shape(left)[0] != b.shape(right)[0]))
    bad_input({}, "{} and {} are not {}", to_string(b.type(left)), to_string(b.type(right)),
              rank == 2 ? "matrices" : "equally many matrices");
  return b(Matmul, left, right);
}

Argument product_plus(Builder& b, const Node& node, int64_t rank) {
  const Argument& addend = node.args[0];
  const Argument& beta = node.arg("beta");
  const Argument& alpha = node.arg("alpha");
  require_same_dtype(b, node.args[1], addend);
  if (!is_float(b.dtype(addend)) && (beta.is<double>() || alpha.is<double>()))
    bad_input({}, "alpha and beta must be integers here");
  const bool is_scaled = alpha.real() != 1;
  Argument product =
      product_of_rank(b, is_scaled ? b.within(node.args[1], kOfAMovedFactor) : node.args[1], node.args[2], rank);
  if (is_scaled) product = b.if_finite(b(Mul, product, alpha));
  const Argument spread = b(Expand, addend, b.shape(product));
  // With a beta of 0 the addend is not read, so that its NaNs do not count.
  if (beta.real() == 0) return b.within(b(Add, product, b(Where, b(Full, Shape{}, true), 0, spread)), {});
  return with_bias(b, product, beta.real() == 1 ? spread : b(Mul, spread, beta), b.shape(node.args[1]).back());
}

Argument linear(Builder& b, const Argument& x, const Argument& weight, const Argument& bias) {
  if (b.rank(weight) != 2) bad_input({}, "the weight must be a matrix, but is {}", to_string(b.type(weight)));
  require_same_dtype(b, x, bias);
  if (bias.is_value() && b.shape(bias) != Shape{b.shape(weight)[0]})
    bad_input({}, "the bias is {}, but must have one element for each row of the weight", to_string(b.type(bias)));
  return with_bias(b, b(Matmul, x, b(Transpose, weight, 0, 1)), bias, b.shape(weight)[1]);
}

/// Each head of the keys or values serves several neighbouring heads of the queries.
Argument with_heads(Builder& b, const Argument& x, int64_t heads) {
  Shape shape = b.shape(x);
  const size_t axis = b.axis(x, -3);
  if (shape[axis] == 0 || heads % shape[axis] != 0) bad_input({}, "{} heads cannot serve {}", shape[axis], heads);
  Shape repeated = shape;
  repeated.insert(repeated.end() - 2, heads / shape[axis]);
  shape[axis] = heads;
  return b(Reshape, b(Expand, b(Unsqueeze, x, -3), repeated), shape);
}

Argument masked_scores(Builder& b, const Node& node, const Argument& scores) {
  const Shape shape = b.shape(scores);
  const Argument& mask = node.arg("attn_mask");
  if (node.arg("is_causal").as<bool>()) {
    if (mask.is_value()) bad_input({}, "it takes attn_mask or is_causal, but not both");
    const Argument rows = positions(b, shape[shape.size() - 2], 1);
    return b(Where, b(Le, positions(b, shape.back()), rows), scores, kMinusInfinity);
  }
  if (mask.is_none()) return scores;
  if (b.rank(mask) < 2) bad_input({}, "the mask needs two axes or more");
  const Argument spread = b(Expand, mask, shape);
  if (b.dtype(mask) == DType::Bool) return b(Where, spread, scores, kMinusInfinity);
  require_same_dtype(b, scores, mask);
  return b(Add, scores, spread);
}

Argument attention(Builder& b, const Node& node) {
  const Argument& query = node.args[0];
  Argument key = node.args[1];
  Argument value = node.args[2];
  if (node.arg("dropout_p").real() != 0) bad_input({}, "dropout is random, and no part of the language");
  for (const Argument& operand : {query, key, value}) {
    if (b.rank(operand) < 2 || b.rank(operand) != b.rank(query) || element_count(b.shape(operand)) == 0)
      bad_input({}, "the query, key and value must have elements, and equally many axes, two or more");
  }
  if (node.arg("enable_gqa").as<bool>()) {
    const int64_t heads = b.shape(query)[b.axis(query, -3)];
    key = with_heads(b, key, heads);
    value = with_heads(b, value, heads);
  }
  const Argument& given = node.arg("scale");
  const double scale = given.is_none() ? 1 / std::sqrt(static_cast<double>(b.shape(query).back())) : given.real();
  const Argument turned = b(Transpose, key, -2, -1);
  const Argument products = b.if_finite(b(Mul, b(Matmul, b.within(query, kOfAMovedFactor), turned), scale));
  const Argument scores = masked_scores(b, node, products);

  // Fused kernels take `exp` from a polynomial that is off by up to 20 ulp, and round the weights to 16 bits.
  Argument weights = b.within(b(Softmax, scores, -1), {32, 2});
  // A row that is masked out altogether gives zeros.
  if (node.arg("attn_mask").is_value()) weights = b(Where, b(All, b(Eq, scores, kMinusInfinity), -1, true), 0, weights);
  // Their backward pass starts from the rounded result, which is as if the values were rounded.
  return b.if_finite(b(Matmul, weights, b.within(value, {8, 1})));
}

/// A weight, a bias or a running statistic, laid along the input's second axis.
Argument per_channel(Builder& b, const Argument& x, const Argument& parameter) {
  Shape shape(b.shape(x).size() - 1, 1);
  shape[0] = b.shape(x)[1];
  if (b.shape(parameter) != Shape{shape[0]})
    bad_input({}, "{} does not have one element for each of {} channels", to_string(b.type(parameter)), shape[0]);
  require_same_dtype(b, x, parameter);
  return b(Reshape, parameter, shape);
}

Argument scaled_and_shifted(Builder& b, const Node& node, const Argument& normal) {
  Argument result = b.within(normal, {4, 1});
  if (node.arg("weight").is_value()) result = b(Mul, result, per_channel(b, normal, node.arg("weight")));
  if (node.arg("bias").is_value()) result = b(Add, result, b.within(per_channel(b, normal, node.arg("bias")), {4, 1}));
  return b.if_finite(result);
}

Argument normalised(Builder& b, const Argument& x, const Argument& mean, const Argument& variance,
                    const Argument& eps) {
  const Argument scale = b.within(b(Rsqrt, b(Add, variance, eps)), {2, 1});
  return b(Mul, b(Sub, x, mean), scale);
}

void update_statistic(Builder& b, const Argument& running, const Argument& seen, double momentum) {
  const Argument kept = b.within(b(Mul, running, 1 - momentum), {4, 1});
  const Argument added = b.within(b(Mul, b(Reshape, b(Detach, seen), Shape{-1}), momentum), {4, 1});
  b(Copy, running, b.if_finite(b(Add, kept, added)));
}

void require_channels(const Builder& b, const Argument& x) {
  if (b.rank(x) < 2 || element_count(b.shape(x)) == 0)
    bad_input({}, "the input must have elements and two axes or more, but is {}", to_string(b.type(x)));
}

Argument batch_norm(Builder& b, const Node& node) {
  const Argument& x = node.args[0];
  const Argument& running_mean = node.arg("running_mean");
  const Argument& running_var = node.arg("running_var");
  const bool is_training = node.arg("training").as<bool>();
  require_channels(b, x);
  if (running_mean.is_value() != running_var.is_value() || (!is_training && running_mean.is_none()))
    bad_input({}, "it needs both running_mean and running_var, or in training neither");
  Argument mean = running_mean.is_value() ? per_channel(b, x, running_mean) : kNone;
  Argument variance = running_var.is_value() ? per_channel(b, x, running_var) : kNone;
  if (!is_training) {
    const Argument loose = b.within(x, {4, 1});
    return scaled_and_shifted(b, node, normalised(b, loose, b.within(mean, {4, 1}), variance, node.arg("eps")));
  }

  const int64_t count = element_count(b.shape(x)) / b.shape(x)[1];
  if (count == 1) bad_input({}, "in training it needs more than one element for each channel");
  Shape dims = {0};
  for (int64_t axis = 2; axis < b.rank(x); ++axis) dims.push_back(axis);
  mean = mean_to_centre_by(b, x, argument_of(dims));
  variance = b(Var, x, dims, false, true);
  const Argument result = scaled_and_shifted(b, node, normalised(b, x, mean, variance, node.arg("eps")));
  if (running_mean.is_none()) return result;
  for (size_t written : {3, 4}) {
    for (size_t other = 0; other < written; ++other)
      b.require_apart(node.args[written], node.args[other], false, node.name());
  }
  const double momentum = node.arg("momentum").real();
  update_statistic(b, running_mean, mean, momentum);
  update_statistic(b, running_var, b(Mul, variance, static_cast<double>(count) / static_cast<double>(count - 1)),
                   momentum);
  return result;
}

Argument group_norm(Builder& b, const Node& node) {
  const Argument& x = node.args[0];
  const int64_t groups = node.arg("num_groups").integer();
  require_channels(b, x);
  const Shape shape = b.shape(x);
  if (groups < 1 || shape[1] % groups != 0) bad_input({}, "{} channels do not make {} groups", shape[1], groups);
  const Argument rows = b(Reshape, x, Shape{shape[0], groups, -1});
  const Argument mean = mean_to_centre_by(b, rows, argument_of(Shape{2}));
  const Argument normal = normalised(b, rows, mean, b(Var, rows, 2, false, true), node.arg("eps"));
  return scaled_and_shifted(b, node, b(Reshape, normal, shape));
}

}  // namespace

Argument with_bias(Builder& b, const Argument& products, const Argument& bias, int64_t terms) {
  if (bias.is_none()) return b.within(products, {});
  const Argument sum = b(Add, products, b.within(bias, {terms + 2, 1}));
  return b.within(sum, {});
}

Argument mean_to_centre_by(Builder& b, const Argument& x, const Argument& dims) {
  return b.within(b(Mean, x, dims, true), {8, 1}, [&] { return b(Amax, b(Abs, x), dims, true); });
}

Argument define_layer(Builder& b, const Node& node) {
  switch (node.op) {
    case Mm: return product_of_rank(b, node.args[0], node.args[1], 2);
    case Bmm: return product_of_rank(b, node.args[0], node.args[1], 3);
    case Addmm: return product_plus(b, node, 2);
    case Baddbmm: return product_plus(b, node, 3);
    case Linear: return linear(b, node.args[0], node.args[1], node.args[2]);
    case Attention: return attention(b, node);
    case BatchNorm: return batch_norm(b, node);
    case GroupNorm: return group_norm(b, node);
    default: internal_error("{} has no definition", node.name());
  }
}

}  // namespace fuseproof::derived
