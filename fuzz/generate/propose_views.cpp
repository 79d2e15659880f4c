#include <numeric>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

/// Draws a shape with the same number of elements and its factors dealt out anew, so that old and new axes often do not
/// line up.
Shape draw_reshape(Choices& choices, const Shape& from) {
  Shape shape(static_cast<size_t>(choices.between(1, 3)), 1);
  int64_t rest = element_count(from);
  if (rest == 0) shape[0] = 0;
  for (int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) shape[choices.index_below(shape.size())] *= factor;
  }
  if (choices.percent(25)) shape[choices.index_below(shape.size())] = -1;
  return shape;
}

Draft::Value expand(Draft& draft, ValueId x, Shape shape) {
  for (int64_t& size : shape) {
    if (size == 1 && draft.choices().percent(70)) size = draft.choices().one_of<int64_t>({2, 3, 8});
  }
  if (draft.choices().percent(40)) shape.insert(shape.begin(), draft.choices().between(1, 4));
  return draft.add(Op::Expand, {{x}, Argument::list_of(shape)});
}

}  // namespace

std::vector<int64_t> draw_permutation(Choices& choices, size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 1; i < rank; ++i) std::swap(order[i], order[choices.index_below(i + 1)]);
  return order;
}

Draft::Value propose_as_strided_of(Draft& draft, ValueId value) {
  Choices& choices = draft.choices();
  const Region region = draft.regions_of(value).front();
  const TensorType type = draft.type_of(value);
  const int64_t elements = draft.bytes_of(region.storage) / size_of(type.dtype);
  if (!region.offset || elements == 0) return std::nullopt;
  const bool keeps_offset = *region.offset < elements && choices.percent(50);
  int64_t room = elements - 1 - (keeps_offset ? *region.offset : 0);
  // With the operand's own shape, the view can meet the operand in one statement.
  Shape shape = choices.percent(30) ? type.shape : Shape(static_cast<size_t>(choices.between(1, 3)), 0);
  Strides strides(shape.size());
  int64_t dense = 1;
  for (const int64_t drawn : draw_permutation(choices, shape.size())) {
    const auto axis = static_cast<size_t>(drawn);
    strides[axis] = choices.percent(65) ? dense + choices.one_of({0, 0, 0, 1, 3}) : choices.between(0, 8);
    if (shape[axis] == 0) shape[axis] = choices.percent(20) ? elements : choices.between(1, 8);
    shape[axis] = std::min(shape[axis], strides[axis] == 0 ? 8 : 1 + (room / strides[axis]));
    room -= (shape[axis] - 1) * strides[axis];
    dense = std::max(dense, shape[axis] * strides[axis]);
  }
  return draft.add(Op::AsStrided, {{value},
                                   Argument::list_of(shape),
                                   Argument::list_of(strides),
                                   keeps_offset ? Argument{} : integer(choices.between(0, room))});
}

Draft::Value propose_dtype_view_of(Draft& draft, ValueId value) {
  // Bool is left out, since only two of a byte's values are valid bools.
  const DType dtype = draft.choices().one_of(
      {DType::U8, DType::I8, DType::I32, DType::I32, DType::I64, DType::F16, DType::BF16, DType::F32, DType::F64});
  return draft.type_of(value).dtype == DType::Bool ? std::nullopt : draft.add(Op::View, {{value}, {dtype}});
}

Draft::Value propose_view_of(Draft& draft, ValueId value) {
  Choices& choices = draft.choices();
  if (draft.swarm().has(Feature::DtypeViews) && choices.percent(35)) {
    // Part of a view of another width may begin or end inside an element.
    if (const Draft::Value view = propose_dtype_view_of(draft, value))
      return choices.percent(50) ? propose_view_of(draft, *view).value_or(*view) : view;
  }
  const Argument x{value};
  const TensorType type = draft.type_of(value);
  const size_t rank = type.shape.size();
  const Argument axis = draw_axis(draft, rank);
  const int64_t size = rank == 0 ? 1 : type.shape[static_cast<size_t>(axis.integer() + std::ssize(type.shape)) % rank];
  const Op op = choices.one_of({Op::Transpose, Op::Transpose, Op::Transpose, Op::Permute,   Op::Permute,
                                Op::Slice,     Op::Slice,     Op::Slice,     Op::Select,    Op::Reshape,
                                Op::Reshape,   Op::View,      Op::Expand,    Op::Unsqueeze, Op::Squeeze,
                                Op::Split,     Op::Diagonal,  Op::Unfold,    Op::AsStrided, Op::Detach});
  switch (op) {
    case Op::Transpose:
      return draft.add(
          op, {x, axis, choices.percent(50) ? integer(axis.integer() == -1 ? 0 : -1) : draw_axis(draft, rank)});
    case Op::Permute: return draft.add(op, {x, Argument::list_of(draw_permutation(choices, rank))});
    case Op::Slice: {
      const int64_t start = choices.percent(40) ? 0 : choices.between(0, size / 2);
      return draft.add(op, {x, axis, integer(choices.percent(20) ? start - size : start),
                            choices.percent(40) ? Argument{} : integer(choices.between(size / 2, size + 1)),
                            integer(choices.one_of<int64_t>({1, 1, 1, 2, 3}))});
    }
    case Op::Select: return draft.add(op, {x, axis, integer(choices.between(-size, size))});
    case Op::Reshape:
    case Op::View: return draft.add(op, {x, Argument::list_of(draw_reshape(choices, type.shape))});
    case Op::Expand: return expand(draft, value, type.shape);
    case Op::Unsqueeze: return draft.add(op, {x, draw_axis(draft, rank + 1)});
    case Op::Squeeze: return draft.add(op, {x, choices.percent(70) ? axis : Argument{}});
    case Op::Split: {
      const int64_t first = choices.between(size / 3, size);
      return draft.add(op, {x, choices.percent(50) ? integer(first) : Argument::list_of({first, size - first}), axis});
    }
    case Op::Diagonal: return draft.add(op, {x, integer(choices.between(-1, 2)), axis, draw_axis(draft, rank)});
    case Op::Unfold: return draft.add(op, {x, axis, integer(choices.between(1, 4)), integer(choices.between(1, 4))});
    case Op::AsStrided: return propose_as_strided_of(draft, value);
    default: return draft.add(op, {x});
  }
}

}  // namespace fuseproof::fuzz
