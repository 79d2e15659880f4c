#include "oracle/checker/values/move_meaning.h"

#include <algorithm>
#include <numeric>

namespace fuseproof::checker::values {
namespace {

/// Where a point of the result lies within one piece.
struct Within {
  std::vector<Range> conditions;
  Index source;
  bool is_possible = true;
};

/// Each axis of the piece runs along one axis of the result, so the result's axes are read one at a time. Nothing is
/// returned for a piece that runs across several.
std::optional<Within> within(Indices& indices, const Shape& shape, const reference::Move::Piece& piece,
                             const Index& position) {
  const TensorType& target = piece.target.type;
  std::vector<size_t> order(target.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t axis) { return target.shape[axis] == 1; });
  std::ranges::sort(order, std::greater<>(), [&](size_t axis) { return target.strides[axis]; });

  Within found{{}, Index(piece.source.offset)};
  // The index of a piece is out of range elsewhere, so it is given the bounds that it has where it matters.
  const auto bounded = [&](const Index& index, int64_t count) {
    const auto [low, high] = indices.bounds(index);
    found.is_possible &= high >= 0 && low < count;
    if (low >= 0 && high < count) return index;
    found.conditions.push_back({index, count});
    return indices.coordinate(index, 1, count);
  };
  const Strides dense = contiguous_strides(shape);
  auto next = order.begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    int64_t reach = piece.target.offset / dense[axis] % shape[axis];
    Index rest = indices.quotient(position, dense[axis]) -
                 indices.quotient(position, dense[axis] * shape[axis]) * shape[axis] - reach;
    for (; next != order.end() && target.strides[*next] >= dense[axis]; ++next) {
      const int64_t step = target.strides[*next] / dense[axis];
      reach += step * (target.shape[*next] - 1);
      if (target.strides[*next] % dense[axis] != 0 || reach >= shape[axis]) return std::nullopt;
      const Index digit = indices.quotient(rest, step);
      rest.add(digit, -step);
      found.source.add(bounded(digit, target.shape[*next]), piece.source.type.strides[*next]);
    }
    bounded(rest, 1);
  }
  return found;
}

}  // namespace

TermId moved_element(Terms& terms, const reference::Move& move, const Index& position, const PieceAt& piece_at) {
  std::optional<TermId> earlier;
  for (const reference::Move::Piece& piece : move.pieces) {
    if (element_count(piece.target.type.shape) == 0) continue;
    std::optional<Within> found = within(terms.indices, move.shape, piece, position);
    if (!found) found = within(terms.indices, {element_count(move.shape)}, piece, position);
    if (!found) return terms.unknown("a piece of a move is not understood");
    if (!found->is_possible) continue;
    TermId term = piece_at(piece.operand, found->source);
    // The pieces cover the result, so a point that lies in no later one lies in the first.
    for (const Range& condition : found->conditions) term = earlier ? terms.guarded(condition, term, *earlier) : term;
    earlier = term;
  }
  return earlier.value_or(terms.unknown("no piece of a move has the element"));
}

}  // namespace fuseproof::checker::values
