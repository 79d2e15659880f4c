// Lowers the kernels whose threads never communicate.

#include <algorithm>
#include <numeric>

#include "compiler/kernel/lowering.h"

namespace fuseproof {
namespace {

Affine number_threads(Lowering& l, int64_t count) {
  const int64_t threads = l.schedule.row_threads;
  const Affine block = l.builder.block_number("block", ceil_div(count, threads));
  return (block * threads) + l.builder.thread_number("row", threads);
}

std::vector<size_t> all_writes(const Fusion& fusion) {
  std::vector<size_t> numbers(fusion.writes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace

void lower_pointwise_nest(Lowering& l) {
  const std::vector<Piece> pieces = l.with_tail(l.spread(l.origin(), kept_axes_of(l.fusion), "i"));
  const Affine number = number_threads(l, std::max(l.count(pieces.front()), l.count(pieces.back())));
  for (const Piece& piece : pieces)
    l.builder.split(number, piece.coordinates, [&] { l.emitter(piece.place).store(all_writes(l.fusion)); });
}

/// All the points that could write one element belong to one thread, which takes them in order. So a scatter needs no
/// atomics.
void lower_scatter(Lowering& l) {
  const Piece rows = l.spread(l.origin(), kept_axes_of(l.fusion), "i");
  const Piece points = l.spread(rows.place, ~kept_axes_of(l.fusion), "k");
  l.builder.split(number_threads(l, l.count(rows)), rows.coordinates, [&] {
    l.builder.loop("trip", l.count(points), [&](const Affine& iteration) {
      l.builder.split(iteration, points.coordinates, [&] { l.emitter(points.place).store(all_writes(l.fusion)); });
    });
  });
}

}  // namespace fuseproof
