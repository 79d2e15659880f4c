#include "oracle/checker/rewrites/identities.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "oracle/reference/operators.h"
#include "oracle/reference/rearrange.h"

namespace fuseproof::checker {

/// A statement, and the function that is being built to equal it.
class Expansion {
 public:
  Expansion(const Node& statement, const reference::Tensors& operands) : node(statement), tensors(operands) {}

  /// Returns an argument of the statement, with each tensor in it replaced by a parameter of the function.
  Argument operator[](size_t position) {
    declare_params();
    return args_[position];
  }

  /// Adds a statement. The last one is the result.
  Argument operator()(Op op, ArgumentList args) {
    declare_params();
    Node& added = function.body.nodes.emplace_back(make_node(op, std::move(args)));
    added.loc = node.loc;
    function.body.results = added.results = {new_value()};
    return {added.results[0]};
  }

  const TensorType& self() const { return tensors[node.self()].type; }
  DType dtype() const { return reference::result_dtype(node, tensors); }

  const Node& node;
  const reference::Tensors& tensors;
  Function function;

 private:
  ValueId new_value() { return function.values.add({std::to_string(function.values.size()), std::nullopt}); }

  void declare_params() {
    if (!args_.empty()) return;
    args_ = node.args;
    for_each_leaf(args_, [&](Argument& argument) {
      if (argument.is_value()) argument = {function.body.params.emplace_back(new_value())};
    });
  }

  ArgumentList args_;
};

namespace {

/// Expands to a copy of one operand. If the statement promotes that operand, a copy would have the wrong dtype.
bool unchanged(Expansion& e, size_t tensor) {
  const Argument& operand = e.node.args[tensor];
  if (!operand.is_value() || e.tensors[operand.value()].type.dtype != e.dtype()) return false;
  e(Op::Clone, {e[tensor]});
  return true;
}

bool is_number(const Argument& argument, double real) { return argument.is_number() && argument.real() == real; }

bool times_one(Expansion& e) {
  return e.node.op == Op::Mul &&
         ((is_number(e.node.args[1], 1) && unchanged(e, 0)) || (is_number(e.node.args[0], 1) && unchanged(e, 1)));
}

bool over_one(Expansion& e) {
  return e.node.op == Op::Div && is_number(e.node.args[1], 1) && e.node.args[2].is_none() && unchanged(e, 0);
}

/// For floats only -0 may be added, and only +0 subtracted, because -0 + +0 is +0.
bool is_neutral_zero(const Expansion& e, size_t position) {
  const Argument& zero = e.node.args[position];
  return is_number(zero, 0) && is_number(e.node.args[2], 1) &&
         (!is_float(e.dtype()) || std::signbit(zero.real()) == (e.node.op == Op::Add));
}

bool plus_zero(Expansion& e) {
  return e.node.op == Op::Add &&
         ((is_neutral_zero(e, 1) && unchanged(e, 0)) || (is_neutral_zero(e, 0) && unchanged(e, 1)));
}

bool minus_zero(Expansion& e) { return e.node.op == Op::Sub && is_neutral_zero(e, 1) && unchanged(e, 0); }

bool reduction_of_nothing(Expansion& e) {
  const Op op = e.node.op;
  using enum Op;
  const bool has_neutral_element = std::ranges::count(std::array{Sum, Mean, Prod, Var, Any, All, Matmul}, op) > 0;
  if (!has_neutral_element || element_count(e.self().shape) > 0) return false;
  Argument value{op == Op::Prod || op == Op::All};
  if (op == Op::Mean || op == Op::Var) value = {std::numeric_limits<double>::quiet_NaN()};
  e(Op::Full, {Argument::list_of(reference::result_shape(e.node, e.tensors)), value, {e.dtype()}});
  return true;
}

bool is_a_scatter(const Node& node) { return reference::operator_of(node).is<reference::Scattering>(); }

bool scatter_of_nothing(Expansion& e) {
  return is_a_scatter(e.node) &&
         element_count(reference::indexed_of(e.node, e.tensors[e.node.self()], e.tensors).base.type.shape) == 0 &&
         unchanged(e, 0);
}

bool narrow_scatter_sum(Expansion& e) {
  if (!reference::adds_by_index(e.node) || !is_half(e.dtype())) return false;
  ArgumentList args;
  for (size_t i = 0; i < e.node.args.size(); ++i) {
    const bool is_data = i == 0 || i == (e.node.op == Op::IndexPut ? 2U : 3U);
    args.push_back(is_data ? e(Op::To, {e[i], {DType::F32}}) : e[i]);
  }
  e(Op::To, {e(e.node.op, args), {e.dtype()}});
  return true;
}

/// A composite works on rows in f32 or f64, and rounds once at the end.
class Rows {
 public:
  explicit Rows(Expansion& e) : x(e[0]), e_(e) {
    if (e.dtype() != e.self().dtype) x = e(Op::To, {x, {e.dtype()}});
    if (is_half(e.dtype())) x = e(Op::To, {x, {DType::F32}});
    const std::vector<bool> inner = reference::inner_axes(e.node, e.self().shape.size());
    for (size_t axis = 0; axis < inner.size(); ++axis) {
      if (!inner[axis]) continue;
      dims_.push_back(static_cast<int64_t>(axis));
      length_ *= static_cast<double>(e.self().shape[axis]);
    }
  }

  Argument reduce(Op op, const Argument& of, const Argument& keepdim = {true}) const {
    return e_(op, {of, Argument::list_of(dims_), keepdim});
  }

  Argument mean(const Argument& of, const Argument& keepdim = {true}, double correction = 0) const {
    return e_(Op::Div, {reduce(Op::Sum, of, keepdim), {std::max(length_ - correction, 0.0)}});
  }

  Argument centred() const { return e_(Op::Sub, {x, mean(x)}); }

  bool finish(const Argument& result) const {
    if (is_half(e_.dtype())) e_(Op::To, {result, {e_.dtype()}});
    return true;
  }

  Argument x;

 private:
  Expansion& e_;
  std::vector<int64_t> dims_;
  double length_ = 1;
};

bool mean(Expansion& e) {
  if (e.node.op != Op::Mean) return false;
  const Rows rows(e);
  return rows.finish(rows.mean(rows.x, e.node.arg("keepdim")));
}

bool variance(Expansion& e) {
  if (e.node.op != Op::Var) return false;
  const Rows rows(e);
  const Argument centred = rows.centred();
  const Argument& correction = e.node.arg(e.node.arg("correction").is_none() ? "unbiased" : "correction");
  return rows.finish(rows.mean(e(Op::Mul, {centred, centred}), e.node.arg("keepdim"), correction.real()));
}

bool softmax(Expansion& e) {
  if (e.node.op != Op::Softmax && e.node.op != Op::LogSoftmax) return false;
  const Rows rows(e);
  const Argument shifted = e(Op::Sub, {rows.x, rows.reduce(Op::Amax, rows.x)});
  const Argument powers = e(Op::Exp, {shifted});
  const Argument total = rows.reduce(Op::Sum, powers);
  return rows.finish(e.node.op == Op::Softmax ? e(Op::Div, {powers, total})
                                              : e(Op::Sub, {shifted, e(Op::Log, {total})}));
}

bool norm(Expansion& e) {
  if (e.node.op != Op::LayerNorm && e.node.op != Op::RmsNorm) return false;
  const Rows rows(e);
  const Argument x = e.node.op == Op::LayerNorm ? rows.centred() : rows.x;
  const Argument eps =
      e.node.arg("eps").is_none() ? Argument{e.dtype() == DType::F64 ? 0x1p-52 : 0x1p-23} : e.node.arg("eps");
  Argument result = e(Op::Mul, {x, e(Op::Rsqrt, {e(Op::Add, {rows.mean(e(Op::Mul, {x, x})), eps})})});
  if (e.node.arg("weight").is_value()) result = e(Op::Mul, {result, e[2]});
  if (e.node.arg("bias").is_value()) result = e(Op::Add, {result, e[3]});
  return rows.finish(result);
}

constexpr auto kIdentities = std::to_array<Identity>({
    {"x * 1 = x", times_one},
    {"x / 1 = x", over_one},
    {"x + 0 = x for integers, and x + -0.0 = x", plus_zero},
    {"x - 0 = x", minus_zero},
    {"a reduction of nothing is its neutral element", reduction_of_nothing},
    {"a scatter of nothing is a copy", scatter_of_nothing},
    {"a scatter that adds in 16 bits does so in f32", narrow_scatter_sum},
    {"mean = sum / count", mean},
    {"var = mean of squared deviations", variance},
    {"softmax and log_softmax, shifted by the maximum", softmax},
    {"layer_norm and rms_norm", norm},
});

}  // namespace

std::span<const Identity> identities() { return kIdentities; }

std::optional<Instantiation> apply_identity(const Node& node, const reference::Tensors& tensors) {
  Expansion expansion(node, tensors);
  for (const Identity& identity : kIdentities) {
    if (identity.expand(expansion)) return Instantiation{&identity, std::move(expansion.function)};
  }
  return std::nullopt;
}

}  // namespace fuseproof::checker
