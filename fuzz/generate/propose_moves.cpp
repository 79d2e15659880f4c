#include <algorithm>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

struct Axis {
  size_t position;
  Argument dim;  ///< It is sometimes counted from the end.
  int64_t size;
};

Axis draw_axis_of(Draft& draft, const Shape& shape) {
  const Argument dim = draw_axis(draft, shape.size());
  const size_t position = shape.empty() ? 0 : static_cast<size_t>(dim.integer() + std::ssize(shape)) % shape.size();
  return {position, dim, shape.empty() ? 1 : shape[position]};
}

Value concatenate(Draft& draft, ValueId x, const Axis& axis) {
  const Shape shape = draft.type_of(x).shape;
  ArgumentList parts = {{x}};
  const int64_t most = draft.swarm().has(Feature::LongPrograms) ? 40 : 2;
  for (int64_t count = draft.choices().between(1, most); count > 0 && !shape.empty(); --count) {
    const Value other = draft.pick([&](ValueId value) {
      Shape own = draft.type_of(value).shape;
      if (own.size() == shape.size()) own[axis.position] = axis.size;
      return own == shape;
    });
    parts.insert(draft.choices().percent(50) ? parts.begin() : parts.end(), {other.value_or(x)});
  }
  return draft.add(draft.swarm().has(Feature::ListedOperators) && draft.choices().percent(30) ? Op::Stack : Op::Cat,
                   {{parts}, axis.dim});
}

Value replace_part(Draft& draft, ValueId x, const Axis& axis) {
  Choices& choices = draft.choices();
  TensorType part = draft.type_of(x);
  if (part.shape.empty() || axis.size == 0) return std::nullopt;
  if (draft.swarm().has(Feature::ListedOperators) && part.shape.size() == 2 && choices.percent(30)) {
    const int64_t offset = choices.between(0, part.shape[1]);
    const Value source = find_or_make(draft, part.dtype, {std::min(part.shape[0], part.shape[1] - offset)});
    return source ? draft.add(Op::DiagonalScatter, {{x}, {*source}, integer(offset)}) : source;
  }
  const int64_t start = choices.between(0, axis.size - 1);
  if (choices.percent(40)) {
    part.shape.erase(part.shape.begin() + static_cast<ptrdiff_t>(axis.position));
    const Value source = find_or_make(draft, part.dtype, part.shape);
    return source ? draft.add(Op::SelectScatter, {{x}, {*source}, axis.dim, integer(start)}) : source;
  }
  const int64_t end = choices.between(start, axis.size);
  const auto step = choices.one_of<int64_t>({1, 1, 2, 3});
  part.shape[axis.position] = ceil_div(end - start, step);
  const Value source = find_or_make(draft, part.dtype, part.shape);
  return source ? draft.add(Op::SliceScatter, {{x}, {*source}, axis.dim, integer(start), integer(end), integer(step)})
                : source;
}

/// `count` indices below `size`: literal, computed, or shifted by the data or a loop's counter.
Value draw_indices(Draft& draft, int64_t count, int64_t size, bool must_differ) {
  Choices& choices = draft.choices();
  const Argument dtype{choices.percent(85) ? DType::I64 : DType::I32};
  if (count <= 8 && (!must_differ || count <= size) && choices.percent(40)) {
    std::vector<int64_t> indices;
    while (std::ssize(indices) < count) {
      int64_t index = choices.between(0, size - 1);
      while (must_differ && std::ranges::count(indices, index) > 0) index = (index + 1) % size;
      indices.push_back(index);
    }
    return draft.add(Op::Tensor, {Argument::list_of(indices), {}, dtype});
  }
  const int64_t step = must_differ ? choices.one_of<int64_t>({1, -1}) : choices.between(2, 7);
  Value indices = draft.add(Op::Arange, {integer(0), integer(count * step), integer(step), dtype});
  const Value shift = draft.pick([&](ValueId value) { return draft.type_of(value) == TensorType{DType::I64, {}, {}}; });
  const Value small = shift ? draft.add(Op::Remainder, {{*shift}, integer(size)}) : shift;
  if (indices && small) indices = draft.add(Op::Add, {{*indices}, {*small}});
  return indices ? draft.add(Op::Remainder, {{*indices}, integer(size)}) : indices;
}

/// An index of the given shape, as `gather` and `scatter` take it, which varies along all of its axes if it can.
Value spread(Draft& draft, ValueId indices, const Shape& shape, const Axis& axis) {
  if (shape.size() <= 1) return indices;
  Shape column(shape.size(), 1);
  column[axis.position] = shape[axis.position];
  Value index = draft.add(Op::View, {{indices}, Argument::list_of(column)});
  if (index && axis.position + 1 < shape.size() && draft.choices().percent(60)) {
    const Value shifts = draft.add(Op::Arange, {integer(shape.back())});
    index = shifts ? draft.add(Op::Add, {{*index}, {*shifts}}) : shifts;
    if (index) index = draft.add(Op::Remainder, {{*index}, integer(axis.size)});
  }
  return index ? draft.add(Op::Expand, {{*index}, Argument::list_of(shape)}) : index;
}

/// Fills in the arguments of an `index_put` whose first index is for `axis`, and returns the shape of its values.
Shape draw_put(Draft& draft, Shape shape, const Axis& axis, ValueId index, ArgumentList& args) {
  Choices& choices = draft.choices();
  const int64_t count = draft.type_of(index).shape[0];
  ArgumentList indices(axis.position);
  const auto perhaps_negative = [&](ValueId positive, int64_t size) {
    return Argument{choices.percent(30) ? draft.add(Op::Sub, {{positive}, integer(size)}).value_or(positive)
                                        : positive};
  };
  indices.push_back(perhaps_negative(index, axis.size));
  shape[axis.position] = count;
  const size_t second = axis.position + 1 + choices.index_below(2);
  const Value more =
      second < shape.size() && choices.percent(50) ? draw_indices(draft, count, shape[second], false) : std::nullopt;
  if (more) {
    indices.resize(second);
    indices.push_back(perhaps_negative(*more, shape[second]));
    shape.erase(shape.begin() + static_cast<ptrdiff_t>(second));
    if (second > axis.position + 1)
      std::rotate(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis.position),
                  shape.begin() + static_cast<ptrdiff_t>(axis.position) + 1);
  }
  args.push_back({indices});
  if (choices.percent(30)) shape.erase(shape.begin());
  return shape;
}

}  // namespace

Draft::Value find_or_make(Draft& draft, DType dtype, const Shape& shape) {
  const Value found = draft.pick(
      [&](ValueId value) { return draft.type_of(value).dtype == dtype && draft.type_of(value).shape == shape; });
  if (found && draft.choices().percent(85)) return found;
  const int64_t count = element_count(shape);
  if (count <= 16) return add_literal_tensor(draft, dtype, shape);
  Value made = draft.add(Op::Arange, {integer(count)});
  if (made) made = draft.add(Op::Remainder, {{*made}, integer(draft.choices().between(2, 61))});
  if (made) made = draft.add(Op::To, {{*made}, {dtype}});
  return made && shape.size() > 1 ? draft.add(Op::View, {{*made}, Argument::list_of(shape)}) : made;
}

Draft::Value propose_move_of(Draft& draft, ValueId value) {
  Choices& choices = draft.choices();
  const TensorType type = draft.type_of(value);
  const Axis axis = draw_axis_of(draft, type.shape);
  const auto numbers = [&](size_t count, int64_t low, int64_t high) {
    std::vector<int64_t> list(count);
    for (int64_t& number : list) number = choices.between(low, high);
    return Argument::list_of(list);
  };
  ArgumentList dims = {axis.dim};
  if (choices.percent(25)) dims.push_back(draw_axis(draft, type.shape.size()));
  switch (choices.between(0, 8)) {
    case 0:
    case 1: return draft.add(Op::Flip, {{value}, {dims}});
    case 2:
      if (choices.percent(20)) return draft.add(Op::Roll, {{value}, numbers(1, -9, 9)});
      return draft.add(Op::Roll, {{value}, numbers(dims.size(), -9, 9), {dims}});
    case 3:
      return draft.add(Op::Repeat,
                       {{value}, numbers(type.shape.size() + choices.index_below(2), choices.percent(5) ? 0 : 1, 2)});
    case 4: return draft.add(Op::Pad, {{value}, numbers(2 * dims.size(), -1, 3), draw_number(draft, type.dtype)});
    case 5:
    case 6: return replace_part(draft, value, axis);
    default: return concatenate(draft, value, axis);
  }
}

Draft::Value propose_rearrangement_of(Draft& draft, ValueId value) {
  const Shape shape = draft.type_of(value).shape;
  const Argument axes{ArgumentList{draw_axis(draft, shape.size())}};
  const int64_t way = draft.choices().between(0, 3);
  if (way <= 1 && shape.size() > 1 && shape.front() == shape.back())
    return draft.add(Op::Transpose, {{value}, integer(0), integer(-1)});
  if (way == 1) return draft.add(Op::Roll, {{value}, Argument::list_of({1}), axes});
  const Value gathered = way == 2 ? propose_gather_from(draft, value) : std::nullopt;
  return gathered && draft.type_of(*gathered).shape == shape ? gathered : draft.add(Op::Flip, {{value}, axes});
}

void propose_indexing_by_itself(Draft& draft) {
  Choices& choices = draft.choices();
  const auto size = choices.one_of<int64_t>({2, 3, 5, 8, 33, 64});
  // Any `size` neighbours of this tensor are all the indices below `size`.
  const Value all = draw_indices(draft, 3 * size, size, true);
  const auto part = [&] {
    const auto start = choices.one_of<int64_t>({0, 0, 1, size, 2 * size});
    const Value slice = all ? draft.add(Op::Slice, {{*all}, integer(0), integer(start), integer(start + size)}) : all;
    return slice ? Argument{*slice} : Argument{};
  };
  const Op op = choices.one_of({Op::Gather, Op::IndexSelect, Op::Scatter, Op::ScatterAdd, Op::IndexAdd});
  ArgumentList args = {part(), integer(0), part()};
  if (info_of(op).has_in_place_form) args.push_back(part());
  std::optional<Node> node = try_node(op, args);
  if (!node) return;
  node->in_place = info_of(op).has_in_place_form && draft.swarm().has(Feature::Writes) && choices.percent(60);
  const Value result = draft.add_statement(*node);
  if (result && !node->in_place && choices.percent(60))
    draft.add_in_place(Op::Copy, {choices.one_of(std::array{args[0], args[2]}), {*result}});
  if (all && choices.percent(60)) draft.keep(*all);
}

Draft::Value propose_gather_from(Draft& draft, ValueId value) {
  Choices& choices = draft.choices();
  Shape shape = draft.type_of(value).shape;
  if (element_count(shape) == 0) return std::nullopt;
  const Axis axis = draw_axis_of(draft, shape);
  const int64_t count = shape.empty() || choices.percent(50) ? axis.size : choices.between(0, 8);
  Value index = draw_indices(draft, count, axis.size, false);
  if (!index || choices.percent(55)) return index ? draft.add(Op::IndexSelect, {{value}, axis.dim, {*index}}) : index;
  if (!shape.empty()) shape[axis.position] = count;
  index = choices.percent(20) ? draft.add(Op::Argmax, {{value}, axis.dim, {true}}) : spread(draft, *index, shape, axis);
  return index ? draft.add(Op::Gather, {{value}, axis.dim, {*index}}) : index;
}

Draft::Value propose_scatter_to(Draft& draft, ValueId value, bool in_place) {
  Choices& choices = draft.choices();
  const TensorType type = draft.type_of(value);
  if (element_count(type.shape) == 0) return std::nullopt;
  const Axis axis = draw_axis_of(draft, type.shape);
  const bool reduces = draft.swarm().has(Feature::ListedOperators) && choices.percent(40);
  const Op op =
      reduces ? Op::ScatterReduce
              : choices.one_of({Op::Scatter, Op::ScatterAdd, Op::IndexPut, Op::IndexPut, Op::IndexAdd, Op::IndexCopy});
  const bool adds =
      reduces || op == Op::ScatterAdd || op == Op::IndexAdd || (op == Op::IndexPut && choices.percent(40));
  int64_t count = choices.percent(35) ? axis.size : choices.between(choices.percent(5) ? 0 : 1, 6);
  if (!adds || type.shape.empty()) count = std::min(count, axis.size);
  Value index = draw_indices(draft, count, axis.size, !adds);
  if (!index || (op == Op::IndexPut && type.shape.empty())) return std::nullopt;

  ArgumentList args = {{value}};
  Shape shape = type.shape;
  if (op == Op::IndexPut) {
    shape = draw_put(draft, shape, axis, *index, args);
  } else {
    if (!shape.empty()) shape[axis.position] = count;
    if (op == Op::Scatter || op == Op::ScatterAdd || reduces) index = spread(draft, *index, shape, axis);
    // Of PyTorch's indexed operators, only index_copy takes no i32 index.
    if (index && op == Op::IndexCopy && draft.type_of(*index).dtype != DType::I64)
      index = draft.add(Op::To, {{*index}, {DType::I64}});
    if (!index) return std::nullopt;
    args.insert(args.end(), {axis.dim, {*index}});
  }
  const Value source = op == Op::Scatter && choices.percent(25) ? std::nullopt : find_or_make(draft, type.dtype, shape);
  if (!source && op != Op::Scatter) return std::nullopt;
  args.push_back(source ? Argument{*source} : draw_number(draft, type.dtype));
  if (op == Op::IndexPut) args.push_back({adds});
  if (reduces)
    args.insert(args.end(),
                {{std::string(choices.one_of({"sum", "mean", "prod", "amax", "amin"}))}, {choices.percent(50)}});
  if (op == Op::IndexAdd && choices.percent(30)) args.push_back(integer(choices.between(0, 3)));
  if (!in_place) return draft.add(op, std::move(args));
  return draft.add_in_place(op, std::move(args)) ? Value(value) : std::nullopt;
}

}  // namespace fuseproof::fuzz
