#include "fuzz/generate/layers.h"

#include <algorithm>
#include <ranges>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

constexpr int64_t kMostActivations = 1200;

/// One number for all the axes, or one for each.
Argument for_each_axis(Choices& choices, size_t axes, std::initializer_list<int64_t> numbers) {
  Shape drawn(choices.percent(60) ? 1 : axes);
  for (int64_t& number : drawn) number = choices.one_of(numbers);
  return drawn.size() == 1 ? integer(drawn[0]) : Argument::list_of(drawn);
}

int64_t draw_divisor(Choices& choices, int64_t number) {
  int64_t divisor = choices.between(1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

Argument perhaps(Draft& draft, ValueId model, const Shape& shape) {
  return draft.choices().percent(70) ? new_weight(draft, model, shape) : Argument{};
}

Argument draw_mask(Draft& draft, ValueId query, const Shape& shape) {
  const Argument mask = new_weight(draft, query, shape);
  const Value kept =
      mask.is_value() && draft.choices().percent(50) ? draft.add(Op::Gt, {mask, integer(-1)}) : std::nullopt;
  return kept ? Argument{*kept} : mask;
}

void add(Draft& draft, Statement statement) {
  draft.try_add(statement.op, std::move(statement.args), std::move(statement.keywords));
}

}  // namespace

int64_t draw_width(Choices& choices) {
  return choices.percent(70) ? choices.between(2, 6)
                             : choices.one_of<int64_t>({1, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 63, 66});
}

Draft::Value find_activations(Draft& draft, size_t rank) {
  Choices& choices = draft.choices();
  const Value found = draft.pick([&](ValueId value) {
    const TensorType type = draft.type_of(value);
    const int64_t count = element_count(type.shape);
    return is_float(type.dtype) && type.shape.size() == rank && count > 0 && count <= kMostActivations;
  });
  if (found && choices.percent(75)) return found;
  Shape shape(rank, 1);
  for (int64_t& size : std::views::reverse(shape)) {
    size = draw_width(choices);
    if (element_count(shape) > kMostActivations / 2) size = 2;
  }
  const DType dtype = draft.swarm().dtypes[0];
  return add_arranged_input(draft, is_float(dtype) ? dtype : DType::F32, shape);
}

Argument new_weight(Draft& draft, ValueId model, const Shape& shape) {
  const Value weight = add_arranged_input(draft, draft.type_of(model).dtype, shape);
  return weight ? Argument{*weight} : Argument{};
}

Statement draw_convolution(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  const Shape shape = draft.type_of(x).shape;
  const size_t axes = shape.size() - 2;
  const bool is_transposed = axes < 3 && choices.percent(20);
  const int64_t groups = choices.percent(65) ? 1 : draw_divisor(choices, shape[1]);
  const int64_t filters = groups > 1 ? choices.between(1, 2) : choices.one_of<int64_t>({1, 2, 3, 4, 8});
  Shape weight = is_transposed ? Shape{shape[1], filters} : Shape{groups * filters, shape[1] / groups};
  for (size_t axis = 0; axis < axes; ++axis)
    weight.push_back(choices.between(1, std::min<int64_t>(shape[2 + axis], 3)));
  const std::array plain = {Op::Conv1d, Op::Conv2d, Op::Conv3d};
  const std::array transposed = {Op::ConvTranspose1d, Op::ConvTranspose2d};
  Statement statement{is_transposed ? transposed.at(axes - 1) : plain.at(axes - 1),
                      {{x}, new_weight(draft, x, weight), perhaps(draft, x, {groups * filters})},
                      {{"stride", for_each_axis(choices, axes, {1, 1, 2, 3})},
                       {"padding", for_each_axis(choices, axes, {0, 0, 1, 2})},
                       {"dilation", for_each_axis(choices, axes, {1, 1, 1, 2})},
                       {"groups", integer(groups)}}};
  if (is_transposed) statement.keywords.push_back({"output_padding", for_each_axis(choices, axes, {0, 0, 1})});
  return statement;
}

Statement draw_pool(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  const size_t axes = draft.type_of(x).shape.size() - 2;
  if (axes < 3 && choices.percent(15))
    return {axes == 1 ? Op::AdaptiveAvgPool1d : Op::AdaptiveAvgPool2d,
            {{x}, for_each_axis(choices, axes, {1, 2, 3, 5})}};
  const std::array largest = {Op::MaxPool1d, Op::MaxPool2d, Op::MaxPool3d};
  const std::array average = {Op::AvgPool1d, Op::AvgPool2d, Op::AvgPool3d};
  const bool takes_largest = choices.percent(45);
  Statement statement{(takes_largest ? largest : average).at(axes - 1),
                      {{x}, for_each_axis(choices, axes, {1, 2, 2, 3, 3, 4, 6})},
                      {{"stride", choices.percent(35) ? Argument{} : for_each_axis(choices, axes, {1, 2, 2, 3})},
                       {"padding", for_each_axis(choices, axes, {0, 0, 1})},
                       {"ceil_mode", {choices.percent(40)}}}};
  if (takes_largest) statement.keywords.push_back({"dilation", for_each_axis(choices, axes, {1, 1, 1, 2})});
  if (!takes_largest) statement.keywords.push_back({"count_include_pad", {choices.percent(65)}});
  if (!takes_largest && axes > 1 && choices.percent(15))
    statement.keywords.push_back({"divisor_override", integer(choices.between(1, 5))});
  return statement;
}

Statement draw_channel_norm(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  const TensorType type = draft.type_of(x);
  const Shape channels = {type.shape[1]};
  std::vector<Keyword> keywords = {{"weight", perhaps(draft, x, channels)}, {"bias", perhaps(draft, x, channels)}};
  if (choices.percent(30)) keywords.push_back({"eps", {0.01}});
  if (choices.percent(35)) return {Op::GroupNorm, {{x}, integer(draw_divisor(choices, channels[0]))}, keywords};

  const bool is_training = choices.percent(50);
  keywords.push_back({"training", {is_training}});
  if (is_training && !(draft.swarm().has(Feature::Writes) && choices.percent(70)))
    return {Op::BatchNorm, {{x}}, keywords};
  const Value mean = draft.add_input(type.dtype, channels, Draft::Input::Buffer);
  const Value variance = draft.add_input(type.dtype, channels, Draft::Input::PositiveBuffer);
  if (mean && variance) keywords.insert(keywords.end(), {{"running_mean", {*mean}}, {"running_var", {*variance}}});
  return {Op::BatchNorm, {{x}}, keywords};
}

Statement draw_activation(Draft& draft, ValueId x) {
  using enum Op;
  return {draft.choices().one_of({Relu, Relu, Relu, Gelu, Silu, Tanh, Sigmoid, LeakyRelu, Hardtanh, Hardswish,
                                  Hardsigmoid, Relu6, Elu, Softplus, Mish}),
          {{x}}};
}

Statement draw_linear(Draft& draft, ValueId x) {
  Choices& choices = draft.choices();
  const Shape shape = draft.type_of(x).shape;
  const int64_t outputs = choices.percent(30) ? shape.back() : draw_width(choices);
  if (shape.size() > 3 || choices.percent(45))
    return {Op::Linear, {{x}, new_weight(draft, x, {outputs, shape.back()}), perhaps(draft, x, {outputs})}};

  const bool has_batch = shape.size() == 3;
  const Argument weight =
      new_weight(draft, x, has_batch ? Shape{shape[0], shape.back(), outputs} : Shape{shape.back(), outputs});
  if (choices.percent(25)) return {has_batch ? Op::Bmm : Op::Mm, {{x}, weight}};
  Shape addend = shape;
  addend.back() = outputs;
  addend.erase(addend.begin(), addend.begin() + static_cast<ptrdiff_t>(choices.index_below(addend.size() + 1)));
  Statement statement{has_batch ? Op::Baddbmm : Op::Addmm, {new_weight(draft, x, addend), {x}, weight}};
  for (const char* factor : {"beta", "alpha"}) {
    if (choices.percent(35)) statement.keywords.push_back({factor, {choices.one_of({0.0, 0.5, 2.0, -1.0})}});
  }
  return statement;
}

Statement draw_attention(Draft& draft, ValueId query) {
  Choices& choices = draft.choices();
  Shape shape = draft.type_of(query).shape;
  const size_t rank = shape.size();
  const int64_t queries = shape[rank - 2];
  if (choices.percent(50)) shape[rank - 2] = choices.between(1, 9);
  const bool shares_heads = rank == 4 && choices.percent(20);
  if (shares_heads) shape[1] = draw_divisor(choices, shape[1]);
  Statement statement{Op::Attention,
                      {{query}, new_weight(draft, query, shape), new_weight(draft, query, shape)},
                      {{"enable_gqa", {shares_heads}}}};
  if (choices.percent(30)) statement.keywords.push_back({"scale", {choices.one_of({0.125, 0.5, 1.0, -0.25})}});
  if (choices.percent(30)) {
    statement.keywords.push_back({"is_causal", {true}});
  } else if (choices.percent(45)) {
    statement.keywords.push_back({"attn_mask", draw_mask(draft, query, {queries, shape[rank - 2]})});
  }
  return statement;
}

void propose_layer(Draft& draft) {
  Choices& choices = draft.choices();
  using Draw = Statement (*)(Draft&, ValueId);
  const auto draw =
      choices.one_of<Draw>({draw_convolution, draw_pool, draw_pool, draw_channel_norm, draw_linear, draw_attention});
  const auto rank =
      draw == draw_linear ? choices.one_of<size_t>({2, 2, 3}) : choices.one_of<size_t>({3, 4, 4, 4, 4, 5});
  if (!draft.swarm().allows(Op::Linear) && !draft.swarm().allows(Op::Conv2d)) return;
  if (const Value x = find_activations(draft, rank)) add(draft, draw(draft, *x));
}

}  // namespace fuseproof::fuzz
