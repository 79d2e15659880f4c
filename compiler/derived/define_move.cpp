#include <algorithm>

#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

using enum Op;

Argument stacked(Builder& b, ArgumentList parts, const Argument& dim) {
  for (Argument& part : parts) part = b(Unsqueeze, part, dim);
  // `cat` would pass over an empty tensor of another shape.
  if (std::ranges::any_of(parts, [&](const Argument& part) { return b.shape(part) != b.shape(parts[0]); }))
    bad_input({}, "the tensors must have one shape");
  return b(Cat, parts, dim);
}

Argument triangle(Builder& b, const Argument& x, const Argument& diagonal, Op is_kept) {
  const Argument rows = positions(b, b.shape(x)[b.axis(x, -2)], 1);
  const Argument offsets = b(Sub, positions(b, b.shape(x).back()), rows);
  return b(Where, b(is_kept, offsets, diagonal), x, false);
}

Argument with_diagonal(Builder& b, const Node& node) {
  const Argument result = b(Clone, node.args[0]);
  const Argument diagonal = b(Diagonal, result, node.args[2], node.args[3], node.args[4]);
  if (b.shape(diagonal) != b.shape(node.args[1]))
    bad_input({}, "the source is {}, but the diagonal is {}", to_string(b.type(node.args[1])),
              to_string(b.type(diagonal)));
  require_same_dtype(b, result, node.args[1]);
  b(Copy, diagonal, node.args[1]);
  return result;
}

/// The number that leaves a reduction as it is.
Argument neutral_of(Op reduction, DType dtype) {
  if (reduction != Amax && reduction != Amin) return argument_of(reduction == Prod ? 1 : 0);
  if (is_float(dtype)) return {(reduction == Amax ? -1 : 1) * std::numeric_limits<double>::infinity()};
  if (dtype == DType::U8) return argument_of(reduction == Amax ? 0 : 255);
  const int64_t largest = std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(dtype)));
  return {reduction == Amax ? -largest - 1 : largest};
}

/// Lays beside each element of `own` a row with all that is sent to it, and reduces that.
Argument reduce_arrivals(Builder& b, Op reduction, const Argument& own, size_t axis, const Argument& index,
                         const Argument& source) {
  const Shape shape = b.shape(own);
  const Shape sent = b.shape(index);
  Shape pad;
  for (size_t other = shape.size(); other-- > 0;)
    pad.insert(pad.end(), {0, other == axis ? 0 : shape[other] - sent[other]});
  const auto as_rows = [&](const Argument& x) { return b(Transpose, b(Unsqueeze, x, -1), axis, -1); };
  const Argument places = positions(b, shape[axis], shape.size() - axis);
  const Argument arrives = b(Eq, as_rows(b(Pad, index, pad, -1)), places);
  const Argument arrivals = b(Where, arrives, as_rows(b(Pad, source, pad)), neutral_of(reduction, b.dtype(own)));
  const Argument rows = b(Cat, ArgumentList{b(Unsqueeze, own, -1), arrivals}, -1);
  return reduction == Prod ? b(Prod, rows, -1, false, b.dtype(own)) : b(reduction, rows, -1);
}

Argument scatter_reduce(Builder& b, const Node& node) {
  constexpr auto kReductions = std::to_array({Sum, Mean, Prod, Amax, Amin});
  const auto* reduction =
      std::ranges::find(kReductions, node.arg("reduce").as<std::string>(), [](Op op) { return info_of(op).name; });
  if (reduction == kReductions.end()) bad_input({}, R"(reduce must be "sum", "mean", "prod", "amax" or "amin")");
  const Argument& x = node.args[0];
  const Argument& index = node.arg("index");
  const bool includes_self = node.arg("include_self").as<bool>();
  if (b.rank(x) == 0 || b.rank(index) != b.rank(x) || b.rank(node.arg("src")) != b.rank(x) ||
      element_count(b.shape(index)) == 0)
    unsupported({}, "its tensors must have equally many axes, one or more, and the index must have elements");
  const size_t axis = b.axis(x, node.arg("dim").integer());

  // This also reports what a scatter would, such as an index that is out of range.
  Argument source = node.arg("src");
  const Argument ones = b(OnesLike, source, DType::I64);
  const Argument counts = b(ScatterAdd, b(FullLike, x, includes_self, DType::I64), axis, index, ones);
  require_same_dtype(b, x, source);
  for (int64_t dim = 0; dim < b.rank(x); ++dim)
    source = b(Slice, source, dim, 0, b.shape(index)[static_cast<size_t>(dim)]);

  const Argument own = includes_self ? x : b(Where, b(Eq, counts, 0), x, neutral_of(*reduction, b.dtype(x)));
  if (*reduction != Sum && *reduction != Mean) return reduce_arrivals(b, *reduction, own, axis, index, source);
  Argument sums = b(ScatterAdd, own, axis, index, source);
  if (*reduction == Sum) return sums;
  const Argument divisor = b(To, b(Clamp, counts, 1), b.dtype(x));
  return is_float(b.dtype(x)) ? b.within(b(Div, sums, divisor), {1}) : b(FloorDivide, sums, divisor);
}

/// Unlike `view`, `view_copy` takes any strides and any offset.
Argument reshaped_or_reinterpreted(Builder& b, const Node& node) {
  const Argument& dtype = node.arg("dtype");
  if (dtype.is_none() == node.arg("size").is_none()) bad_input({}, "it takes either a size or a dtype");
  return dtype.is_none() ? b(Reshape, node.args[0], node.arg("size")) : b(View, b(Clone, node.args[0]), dtype);
}

}  // namespace

Argument positions(Builder& b, int64_t count, size_t trailing_axes) {
  Shape shape(1 + trailing_axes, 1);
  shape[0] = count;
  return trailing_axes == 0 ? b(Arange, count) : b(View, b(Arange, count), shape);
}

Argument define_move(Builder& b, const Node& node) {
  if (node.op == ViewCopy) return reshaped_or_reinterpreted(b, node);
  if (node.info().family == Family::ViewCopy) return b.add(make_node(base_of(node.op), node.args));
  switch (node.op) {
    case Stack: return stacked(b, node.args[0].as<ArgumentList>(), node.args[1]);
    case Tril: return triangle(b, node.args[0], node.args[1], Le);
    case Triu: return triangle(b, node.args[0], node.args[1], Ge);
    case DiagonalScatter: return with_diagonal(b, node);
    case ScatterReduce: return scatter_reduce(b, node);
    default: internal_error("{} has no definition", node.name());
  }
}

}  // namespace fuseproof::derived
