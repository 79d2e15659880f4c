#include <algorithm>
#include <limits>
#include <utility>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

constexpr int64_t kLargestPadded = 10'000;

ValueId must(const Value& value) {
  if (!value) internal_error("the generator built an invalid input");
  return *value;
}

ValueId add_plain_data(Draft& draft, DType dtype, const Shape& shape) {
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

/// With special values, whole rows or single elements are overwritten with the edges of the dtype.
ValueId add_data(Draft& draft, DType dtype, const Shape& shape) {
  Choices& choices = draft.choices();
  const ValueId data = add_plain_data(draft, dtype, shape);
  if (!draft.swarm().has(Feature::SpecialValues) || element_count(shape) <= 1) return data;
  for (int64_t patches = choices.between(0, 3); patches > 0; --patches) {
    ValueId part = data;
    for (int64_t axes = choices.between(1, std::ssize(shape)); axes > 0; --axes) {
      const Shape left = draft.type_of(part).shape;
      const size_t axis = choices.index_below(left.size());
      part = must(draft.add(
          Op::Select, {{part}, integer(static_cast<int64_t>(axis)), integer(choices.between(0, left[axis] - 1))}));
    }
    const double infinity = std::numeric_limits<double>::infinity();
    const Argument special{
        choices.one_of({infinity, -infinity, -infinity, std::numeric_limits<double>::quiet_NaN(), -0.0})};
    draft.add_in_place(Op::Fill,
                       {{part}, is_float(dtype) && choices.percent(70) ? special : choices.one_of(edge_values(dtype))});
  }
  return data;
}

/// Each row of the first tensor, and each column of the second, holds one edge value. Together they give every pair.
void add_edge_table(Draft& inputs) {
  Choices& choices = inputs.choices();
  const auto size = choices.one_of<int64_t>({8, 12, 16, 17});
  for (const Shape& shape : {Shape{size, 1}, Shape{size}}) {
    const DType dtype = choices.percent(75) ? inputs.swarm().dtypes[0] : choices.one_of(inputs.swarm().dtypes);
    const ArgumentList edges = edge_values(dtype);
    const std::vector<int64_t> order = draw_permutation(choices, edges.size());
    ArgumentList data;
    for (size_t i = 0; std::ssize(data) < size; ++i)
      data.push_back(edges[static_cast<size_t>(order[i % order.size()])]);
    const ValueId line = must(inputs.add(Op::Tensor, {{data}, Argument::list_of(shape), {dtype}}));
    const ValueId table = must(inputs.add(Op::Expand, {{line}, Argument::list_of({size, size})}));
    inputs.function().body.results.push_back(must(inputs.add(Op::Clone, {{table}})));
  }
}

/// The shape of a tensor that gives `shape` when it is permuted by `order`.
Shape before_permuting(const Shape& shape, const std::vector<int64_t>& order) {
  Shape stored(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) stored[static_cast<size_t>(order[axis])] = shape[axis];
  return stored;
}

/// Rows are padded to a round length, and an axis of size 1 gets a stride that fits nothing.
ValueId add_padded(Draft& draft, DType dtype, const Shape& shape) {
  Choices& choices = draft.choices();
  Strides strides(shape.size());
  int64_t extent = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = shape[axis] == 1 ? choices.one_of<int64_t>({0, 3, 7, 1001}) : extent;
    extent *= shape[axis];
    if (axis + 1 == shape.size() && extent >= 4)
      extent = round_up(extent + choices.between(0, 1), choices.one_of<int64_t>({2, 4, 8}));
  }
  const auto offset = choices.one_of<int64_t>({0, 0, 0, 1, 8});
  const ValueId storage = add_data(draft, dtype, {offset + extent});
  return must(
      draft.add(Op::AsStrided, {{storage}, Argument::list_of(shape), Argument::list_of(strides), integer(offset)}));
}

/// A tensor of that shape, perhaps permuted, offset, padded, with gaps, or expanded.
ValueId add_input(Draft& draft, DType dtype, Shape shape) {
  Choices& choices = draft.choices();
  if (!draft.swarm().has(Feature::StridedInputs) || shape.empty() || choices.percent(30))
    return add_data(draft, dtype, shape);
  const size_t axis = choices.index_below(shape.size());
  const Argument dim = integer(static_cast<int64_t>(axis));
  const Argument wanted = Argument::list_of(shape);
  const int64_t layout = choices.between(0, 7);
  if (layout == 5) {
    const std::vector<int64_t> order = draw_permutation(choices, shape.size());
    return must(
        draft.add(Op::Permute, {{add_data(draft, dtype, before_permuting(shape, order))}, Argument::list_of(order)}));
  }
  if (layout > 5 && element_count(shape) > 0 && element_count(shape) <= kLargestPadded)
    return add_padded(draft, dtype, shape);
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

/// Returns inputs with the same views, of storages that are longer, if any view is of part of one.
Function with_longer_storages(Function inputs) {
  for (const Node& view : inputs.body.nodes) {
    if (view.op != Op::AsStrided) continue;
    const auto maker = std::ranges::find(inputs.body.nodes, std::vector{view.self()}, &Node::results);
    // The view may be of one of the pieces of a split.
    if (maker == inputs.body.nodes.end()) continue;
    Node& data = *maker;
    // Any other use of the data would see its new size.
    const auto sees_size = [&](const Node& user) {
      return user.op != Op::AsStrided && std::ranges::count(user.operands(), view.self()) > 0;
    };
    if (std::ranges::count(inputs.body.results, view.self()) > 0 || std::ranges::any_of(inputs.body.nodes, sees_size))
      continue;
    const std::optional<size_t> position = data.info().position_of("size");
    if (data.info().family != Family::Create || !position || data.args[*position].integers().size() != 1) continue;
    data.args[*position] = Argument::list_of({data.args[*position].integers()[0] + 16});
  }
  return inputs;
}

/// Returns inputs in which the second window of `add_windows` has moved on by one.
Function with_window_moved(Function inputs) {
  Node& slice = *std::ranges::find(inputs.body.nodes, std::vector{inputs.body.results[1]}, &Node::results);
  for (size_t bound : {2, 3}) slice.args[bound] = integer(slice.args[bound].integer() + 1);
  return inputs;
}

}  // namespace

Function with_other_seeds(Function inputs) {
  for (Node& node : inputs.body.nodes) {
    if (const auto seed = node.info().position_of("seed"))
      node.args[*seed] = integer(node.args[*seed].integer() + 1000);
  }
  return inputs;
}

Draft::Value add_arranged_input(Draft& draft, DType dtype, const Shape& shape) {
  if (shape.size() < 2 || !draft.swarm().has(Feature::StridedInputs) || draft.choices().percent(50))
    return draft.add_input(dtype, shape);
  std::vector<int64_t> order = draw_permutation(draft.choices(), shape.size());
  if (shape.size() == 4 && draft.choices().percent(60)) order = {0, 3, 1, 2};
  const Value stored = draft.add_input(dtype, before_permuting(shape, order));
  return stored ? draft.add(Op::Permute, {{*stored}, Argument::list_of(order)}) : stored;
}

void pass_late_inputs(Draft& graph, Program& program) {
  for (const auto& [value, kind] : graph.late_inputs()) {
    const TensorType type = graph.type_of(value);
    const Argument size = Argument::list_of(type.shape);
    const bool is_positive = kind == Draft::Input::PositiveBuffer;
    // Integers are often indices, for which only 0 and 1 are likely to do.
    const bool is_signed = is_float(type.dtype) && !is_positive;
    const int64_t seed = graph.choices().between(0, 999);
    Node data = is_signed && !graph.swarm().exact_data
                    ? make_node(Op::Randn, {size, {type.dtype}, integer(seed)})
                    : make_node(Op::Randint, {integer(is_signed ? -3 : static_cast<int64_t>(is_positive)),
                                              integer(is_float(type.dtype) ? 4 : 2),
                                              size,
                                              {type.dtype},
                                              integer(seed)});
    program.graph.body.params.push_back(value);
    for (Function& call : program.calls) {
      data.results = {call.values.add({"a" + std::to_string(call.values.size()), std::nullopt})};
      call.body.results.push_back(call.body.nodes.emplace_back(data).results[0]);
    }
  }
}

std::vector<Function> draw_calls(Draft& graph) {
  Choices& choices = graph.choices();
  Swarm swarm = graph.swarm();
  const bool may_call_again = std::exchange(swarm.target, nullptr)->takes(Capability::SeveralCalls);
  Draft inputs(choices, swarm, Draft::Part::Inputs);
  std::vector<ValueId>& arguments = inputs.function().body.results;
  const bool shares = swarm.has(Feature::SharedInputs);
  const bool has_windows =
      shares && !swarm.base_shape.empty() && element_count(swarm.base_shape) <= kLargestWindow && choices.percent(40);
  if (swarm.has(Feature::EdgeTable)) add_edge_table(inputs);
  if (has_windows) add_windows(inputs, choices.one_of(swarm.dtypes), swarm.base_shape);
  for (const int64_t count = choices.between(shares ? 2 : 1, swarm.has(Feature::EdgeTable) ? 2 : 3);
       std::ssize(arguments) < count;) {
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
    const int64_t bytes =
        inputs.bytes_of(std::exchange(region.storage, static_cast<StorageId>(first - arguments.begin())));
    graph.set_bytes_of(region.storage, bytes);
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
  if (!shares || choices.percent(30)) calls.push_back(with_longer_storages(with_other_seeds(calls[0])));
  return calls;
}

}  // namespace fuseproof::fuzz
