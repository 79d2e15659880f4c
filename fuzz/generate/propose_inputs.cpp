#include <algorithm>
#include <limits>
#include <utility>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

ValueId must(const Value& value) {
  if (!value) internal_error("the generator built an invalid input");
  return *value;
}

ValueId add_data(Draft& draft, DType dtype, const Shape& shape) {
  Choices& choices = draft.choices();
  const Argument size = Argument::list_of(shape);
  const Argument seed = integer(choices.between(0, 999));
  const int64_t count = element_count(shape);
  if (count <= 32 && choices.percent(draft.swarm().has(Feature::SpecialValues) ? 80 : 10))
    return must(add_literal_tensor(draft, dtype, shape));
  if (is_float(dtype) && !draft.swarm().exact_data) return must(draft.add(Op::Randn, {size, {dtype}, seed}));
  if (dtype == DType::Bool) return must(draft.add(Op::Randint, {integer(0), integer(2), size, {dtype}, seed}));
  // Distinct values show an element that is taken from the wrong place.
  if (count <= 100 && choices.percent(30)) {
    const ValueId range = must(draft.add(Op::Arange, {integer(1), integer(count + 1), integer(1), {dtype}}));
    return shape.size() == 1 ? range : must(draft.add(Op::View, {{range}, size}));
  }
  // Numbers of one sign add up to totals that f16 and bf16 cannot hold. The widest ranges make integers wrap.
  auto high = choices.one_of<int64_t>({3, 10, 30, 100});
  if (is_integer(dtype) && choices.percent(10))
    high = std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(dtype)));
  return must(
      draft.add(Op::Randint,
                {integer(dtype == DType::U8 || choices.percent(40) ? 0 : -high), integer(high), size, {dtype}, seed}));
}

/// A tensor of that shape, perhaps transposed, offset, with gaps, or expanded.
ValueId add_input(Draft& draft, DType dtype, Shape shape) {
  Choices& choices = draft.choices();
  if (!draft.swarm().has(Feature::StridedInputs) || shape.empty() || choices.percent(30))
    return add_data(draft, dtype, shape);
  const size_t axis = choices.index_below(shape.size());
  const Argument dim = integer(static_cast<int64_t>(axis));
  const Argument wanted = Argument::list_of(shape);
  const int64_t layout = choices.between(0, 4);
  if (layout == 0) {
    shape[axis] = 1;
    return must(draft.add(Op::Expand, {{add_data(draft, dtype, shape)}, wanted}));
  }
  if (layout <= 2) {
    std::swap(shape[axis], shape.back());
    return must(draft.add(Op::Transpose, {{add_data(draft, dtype, shape)}, dim, integer(-1)}));
  }
  const int64_t step = choices.between(1, 2);
  const int64_t start = std::min(choices.one_of<int64_t>({0, 1, 2, 4, 8}), shape[axis] / 4);
  shape[axis] = start + (shape[axis] * step);
  return must(draft.add(Op::Slice, {{add_data(draft, dtype, shape)}, dim, integer(start), {}, integer(step)}));
}

/// The base shape, or one that broadcasts to it.
Shape draw_input_shape(Choices& choices, Shape shape, bool is_first) {
  if (is_first || choices.percent(50)) return shape;
  shape.erase(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(choices.index_below(shape.size() + 1)));
  for (int64_t& size : shape) size = choices.percent(25) ? 1 : size;
  return shape;
}

/// The tensor that two windows share may be four times as large as one, and must still fit a draft.
constexpr int64_t kLargestWindow = 10'000;

/// Two windows of one tensor, of the same shape, which may overlap.
void add_windows(Draft& inputs, DType dtype, Shape shape) {
  Choices& choices = inputs.choices();
  const size_t axis = choices.index_below(shape.size());
  const int64_t length = shape[axis];
  const auto distance = choices.one_of<int64_t>({1, 1, 2, length});
  shape[axis] += distance + 1;
  const ValueId base = add_data(inputs, dtype, shape);
  for (int64_t start : {int64_t{0}, distance}) {
    inputs.function().body.results.push_back(must(
        inputs.add(Op::Slice, {{base}, integer(static_cast<int64_t>(axis)), integer(start), integer(start + length)})));
  }
}

/// Returns inputs with the same layouts and other data.
Function with_other_seeds(Function inputs) {
  for (Node& node : inputs.body.nodes) {
    if (const auto seed = node.info().position_of("seed"))
      node.args[*seed] = integer(node.args[*seed].integer() + 1000);
  }
  return inputs;
}

/// Returns inputs with the same layouts, in which the first argument has a storage to itself.
Function with_first_apart(Function inputs) {
  const size_t count = inputs.values.size();
  const auto twin = [&](ValueId value) { return static_cast<ValueId>(index_of(value) + count); };
  for (size_t i = 0; i < count; ++i) inputs.values.add({"b" + std::to_string(i), std::nullopt});
  for (Node node : with_other_seeds(inputs).body.nodes) {
    if (node.args[0].is_value()) node.args[0] = {twin(node.self())};
    std::ranges::transform(node.results, node.results.begin(), twin);
    inputs.body.nodes.push_back(std::move(node));
  }
  inputs.body.results[0] = twin(inputs.body.results[0]);
  return inputs;
}

/// Returns inputs in which the second window of `add_windows` has moved on by one.
Function with_window_moved(Function inputs) {
  Node& slice = *std::ranges::find(inputs.body.nodes, std::vector{inputs.body.results[1]}, &Node::results);
  for (size_t bound : {2, 3}) slice.args[bound] = integer(slice.args[bound].integer() + 1);
  return inputs;
}

}  // namespace

std::vector<Function> draw_calls(Draft& graph) {
  Choices& choices = graph.choices();
  Swarm swarm = graph.swarm();
  const bool may_call_again = std::exchange(swarm.target, nullptr)->takes(Capability::SeveralCalls);
  Draft inputs(choices, swarm, "a");
  std::vector<ValueId>& arguments = inputs.function().body.results;
  const bool shares = swarm.has(Feature::SharedInputs);
  const bool has_windows =
      shares && !swarm.base_shape.empty() && element_count(swarm.base_shape) <= kLargestWindow && choices.percent(40);
  if (has_windows) add_windows(inputs, choices.one_of(swarm.dtypes), swarm.base_shape);
  for (const int64_t count = choices.between(shares ? 2 : 1, 3); std::ssize(arguments) < count;) {
    Value argument;
    if (shares && (arguments.size() == 1 || (!arguments.empty() && choices.percent(40))))
      argument = propose_view_of(inputs, arguments.back()).value_or(arguments.back());
    if (!argument) {
      const DType dtype = choices.one_of(swarm.dtypes);
      argument = add_input(inputs, dtype, draw_input_shape(choices, swarm.base_shape, arguments.empty()));
    }
    arguments.push_back(*argument);
  }

  for (size_t i = 0; i < arguments.size(); ++i) {
    Region region = inputs.regions_of(arguments[i]).front();
    const auto first =
        std::ranges::find_if(arguments, [&](ValueId other) { return inputs.may_share_storage(other, arguments[i]); });
    region.storage = static_cast<StorageId>(first - arguments.begin());
    graph.function().body.params.push_back(graph.declare(region.type, {region}));
  }

  std::vector<Function> calls = {std::move(inputs.function())};
  if (!may_call_again) return calls;
  if (!swarm.has(Feature::SeveralCalls) && !(shares && choices.percent(30))) return calls;
  if (shares) {
    graph.recipes().insert("change the overlap");
    const Function changed =
        has_windows && choices.percent(50) ? with_window_moved(calls[0]) : with_first_apart(calls[0]);
    calls.insert(choices.percent(70) ? calls.begin() : calls.end(), changed);
  }
  if (!shares || choices.percent(30)) calls.push_back(with_other_seeds(calls[0]));
  return calls;
}

}  // namespace fuseproof::fuzz
