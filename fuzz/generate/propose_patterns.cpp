// The subgraphs that compilers replace by one fused operator. A matcher's mistakes are in what it forgets to check, so
// a pattern may miss narrowly, in one way at any of its steps. Two ways at once would seldom leave a match.

#include <cmath>

#include "fuzz/cases/resize.h"
#include "fuzz/generate/layers.h"
#include "fuzz/generate/perturb.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;
using enum Op;

/// Adds the steps of one pattern. Once a step is refused its result is `none`, and so the steps that use it are too.
class Weaver {
 public:
  explicit Weaver(Draft& of) : draft(of), choices(of.choices()), miss_(choices.one_of(kMisses)) {}

  Argument operator()(Op op, ArgumentList args, std::vector<Keyword> keywords = {}) {
    std::optional<Node> node = try_node(op, std::move(args), std::move(keywords));
    if (!node) return {};
    // Few steps have an axis.
    const Miss miss = choices.percent(miss_ == Miss::Axis ? 45 : 25) ? miss_ : Miss::None;
    Node missed = *node;
    if (miss == Miss::Axis) move_an_axis(missed);
    if (miss == Miss::Argument) perturb(draft, missed);
    if (miss == Miss::Permute) permute_an_operand(missed);
    Value result = draft.add_statement(missed);
    if (!result) result = draft.add_statement(*node);
    return result ? Argument{after(miss, *node, *result)} : Argument{};
  }

  Argument operator()(Statement statement) {
    return (*this)(statement.op, std::move(statement.args), std::move(statement.keywords));
  }

  Shape shape_of(const Argument& x) const { return draft.type_of(x.value()).shape; }
  Argument weight(const Argument& model, const Shape& shape) {
    return model.is_value() ? new_weight(draft, model.value(), shape) : model;
  }

  /// The operands are in either order.
  Argument commuted(Op op, const Argument& a, const Argument& b) {
    return choices.percent(70) ? (*this)(op, {a, b}) : (*this)(op, {b, a});
  }

  Argument perhaps_activated(const Argument& x) {
    return x.is_value() && choices.percent(40) ? (*this)(draw_activation(draft, x.value())) : x;
  }

  Draft& draft;
  Choices& choices;

 private:
  enum class Miss : uint8_t { None, Axis, Argument, Permute, Scale, Cast, SecondUser, Write };
  static constexpr std::array kMisses = {Miss::None,     Miss::None,       Miss::Axis,     Miss::Axis,    Miss::Axis,
                                         Miss::Argument, Miss::Argument,   Miss::Argument, Miss::Permute, Miss::Scale,
                                         Miss::Cast,     Miss::SecondUser, Miss::Write};

  void move_an_axis(Node& node) {
    const std::vector<Param>& params = node.info().params;
    const auto axis = std::ranges::find_if(params, [](const Param& param) { return is_axis(param.name); });
    if (axis == params.end() || node.operands().empty()) return;
    node.args[static_cast<size_t>(axis - params.begin())] = draw_axis(draft, shape_of({node.operands()[0]}).size());
  }

  /// Two axes of one size trade places, so that the shape does not show it.
  void permute_an_operand(Node& node) {
    Argument& operand = node.args[choices.index_below(std::min<size_t>(node.args.size(), 2))];
    const Shape shape = operand.is_value() ? shape_of(operand) : Shape{};
    std::vector<ArgumentList> swaps;
    for (size_t a = 0; a < shape.size(); ++a) {
      for (size_t b = 0; b < a; ++b) {
        if (shape[a] == shape[b])
          swaps.push_back({operand, integer(static_cast<int64_t>(a)), integer(static_cast<int64_t>(b))});
      }
    }
    if (!swaps.empty()) operand = {draft.add(Transpose, choices.one_of(swaps)).value_or(operand.value())};
  }

  ValueId after(Miss miss, const Node& node, ValueId result) {
    const DType dtype = draft.type_of(result).dtype;
    if (miss == Miss::Scale)
      return draft.add(choices.one_of({Mul, Div}), {{result}, {choices.one_of({0.5, 2.0, -1.0, 1.0})}})
          .value_or(result);
    if (miss == Miss::Cast && is_float(dtype))
      return draft.add(To, {{draft.add(To, {{result}, {draw_float_dtype(draft)}}).value_or(result)}, {dtype}})
          .value_or(result);
    if (miss == Miss::SecondUser) draft.keep(result);
    if (miss == Miss::Write && !node.operands().empty())
      propose_write_to(draft, choices.percent(40) ? result : choices.one_of(node.operands()));
    return result;
  }

  Miss miss_;
};

Argument softmax_of(Weaver& w, const Argument& x) {
  if (w.choices.percent(85)) return w(Softmax, {x, integer(-1)});
  const Argument powers = w(Exp, {w(Sub, {x, w(Amax, {x, integer(-1), {true}})})});
  return w(Div, {powers, w(Sum, {powers, integer(-1), {true}})});
}

void attention(Weaver& w, Argument query) {
  Choices& choices = w.choices;
  Shape shape = w.shape_of(query);
  const size_t rank = shape.size();
  const int64_t queries = shape[rank - 2];
  if (choices.percent(50)) shape[rank - 2] = choices.between(2, 7);
  const Argument key = w.weight(query, shape);
  const Argument value = w.weight(query, shape);
  const double root =
      choices.percent(50) ? std::sqrt(static_cast<double>(shape.back())) : choices.one_of({2.0, 3.0, 8.0});
  const int64_t scaling = choices.between(0, 5);
  if (scaling == 0) query = w(Mul, {query, {1 / root}});

  Argument scores = w(Matmul, {query, w(Transpose, {key, integer(-2), integer(-1)})});
  if (scaling > 0 && scaling < 4) scores = w(Div, {scores, {root}});
  if (scaling == 4) scores = w(Mul, {scores, {1 / root}});
  if (choices.percent(35)) {
    const Argument mask = w.weight(query, {queries, shape[rank - 2]});
    scores = choices.percent(60) ? w(Add, {scores, mask}) : w(MaskedFill, {scores, w(Lt, {mask, integer(-1)}), {-1e4}});
  }
  w(Matmul, {softmax_of(w, scores), value});
}

void linear(Weaver& w, Argument x) {
  Choices& choices = w.choices;
  for (int64_t layers = choices.one_of({1, 1, 2}); layers > 0 && x.is_value() && !w.shape_of(x).empty(); --layers) {
    Shape shape = w.shape_of(x);
    const Shape of_weight = {shape.back(), choices.percent(50) ? shape.back() : draw_width(choices)};
    const Argument product = w(Matmul, {x, w.weight(x, of_weight)});
    shape.back() = of_weight[1];
    Argument addend;
    switch (choices.between(0, 4)) {
      case 0: addend = of_weight[0] == of_weight[1] ? x : w.weight(x, shape); break;
      case 1: addend = w(Matmul, {x, w.weight(x, of_weight)}); break;
      case 2: addend = w.weight(x, shape); break;
      default: addend = w.weight(x, {shape.back()});
    }
    x = w.perhaps_activated(w.commuted(Add, product, addend));
  }
}

void norm(Weaver& w, Argument x) {
  const Shape row = {w.shape_of(x).back()};
  if (w.choices.percent(35)) x = w(Add, {x, w.weight(x, w.shape_of(x))});
  if (w.choices.percent(25)) {
    w(w.choices.one_of({LayerNorm, RmsNorm}), {x, Argument::list_of(row), w.weight(x, row)});
    return;
  }
  const ArgumentList along_rows = {x, Argument::list_of({-1}), {true}};
  const Argument centred = w.choices.percent(50) ? w(Sub, {x, w(Mean, along_rows)}) : x;
  const Argument squares = w.choices.percent(50) ? w(Pow, {centred, integer(2)}) : w(Mul, {centred, centred});
  const Argument spread = w(Add, {w(Mean, {squares, along_rows[1], {true}}), {1e-5}});
  const Argument normal =
      w.choices.percent(50) ? w(Mul, {centred, w(Rsqrt, {spread})}) : w(Div, {centred, w(Sqrt, {spread})});
  w.commuted(Mul, normal, w.weight(x, row));
}

void convolution(Weaver& w, Argument x) {
  const Argument input = x;
  using Draw = Statement (*)(Draft&, ValueId);
  for (const auto& [draw, chance] : {std::pair<Draw, int64_t>{draw_convolution, 85},
                                     {draw_channel_norm, 65},
                                     {draw_activation, 50},
                                     {draw_pool, 40}}) {
    const Shape shape = w.shape_of(x);
    if (shape.size() < 3 || shape.size() > 5 || element_count(shape) == 0 || !w.choices.percent(chance)) continue;
    if (const Argument next = w(draw(w.draft, x.value())); next.is_value()) x = next;
  }
  if (x != input && w.shape_of(x) == w.shape_of(input)) w.commuted(Add, x, input);
}

/// The parts of a tensor are worked on apart, and joined again.
// NOLINTNEXTLINE(performance-unnecessary-value-param): It has the signature of the other patterns.
void split_and_join(Weaver& w, Argument x) {
  const Argument axis = draw_axis(w.draft, w.shape_of(x).size());
  const int64_t size =
      w.shape_of(x)[static_cast<size_t>(axis.integer() + std::ssize(w.shape_of(x))) % w.shape_of(x).size()];
  const int64_t before = w.draft.statements();
  if (!w.draft.add(Split, {x, integer(ceil_div(size, w.choices.between(2, 4))), axis}) ||
      w.draft.statements() == before)
    return;
  const std::vector<ValueId> pieces = w.draft.history().back().results;
  const auto each = w.choices.one_of<std::optional<Op>>({std::nullopt, std::nullopt, Relu, Tanh, Neg});
  ArgumentList parts;
  for (ValueId piece : pieces) parts.push_back(each ? w(*each, {{piece}}) : Argument{piece});
  w(w.choices.percent(75) ? Cat : Stack, {{parts}, axis});
}

struct Pattern {
  std::string_view name;
  void (*weave)(Weaver&, Argument);
  std::array<size_t, 4> ranks;
};

constexpr auto kPatterns = std::to_array<Pattern>({
    {"attention", attention, {3, 4, 4, 4}},
    {"attention", attention, {3, 4, 4, 4}},
    {"linear with bias", linear, {2, 2, 2, 3}},
    {"linear with bias", linear, {2, 2, 2, 3}},
    {"norm", norm, {1, 2, 2, 3}},
    {"convolution with batch norm", convolution, {3, 4, 4, 4}},
    {"convolution with batch norm", convolution, {3, 4, 4, 4}},
    {"split and join", split_and_join, {1, 2, 2, 3}},
});

}  // namespace

void propose_pattern(Draft& draft) {
  const Pattern pattern = draft.choices().one_of(kPatterns);
  const Value x = find_activations(draft, draft.choices().one_of(pattern.ranks));
  if (!x) return;
  const int64_t before = draft.statements();
  Weaver weaver(draft);
  pattern.weave(weaver, {*x});
  if (draft.statements() > before + 1) draft.recipes().insert(pattern.name);
}

}  // namespace fuseproof::fuzz
