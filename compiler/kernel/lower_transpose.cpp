// A block reads a square tile along one axis and writes it along the other, so that both are coalesced:
//
//        a ->                          b ->
//     b  0 1 2 3      shared        a  0 4 8 c        The tile's lines are one element longer than its side,
//     |  4 5 6 7   --- tile --->    |  1 5 9 d        so that a column lies in different banks.
//     v  8 9 a b                    v  2 6 a e
//
// Parts of a tile beyond the tensor hold zeros, which are never written out.

#include <algorithm>

#include "compiler/kernel/lowering.h"

namespace fuseproof {
namespace {

class TransposeLowering {
 public:
  explicit TransposeLowering(Lowering& l)
      : l_(l), side_(l.schedule.transpose.side), axes_{l.schedule.transpose.read_axis, l.schedule.vector_axis} {
    AxisSet others = kept_axes_of(l.fusion);
    for (VarId axis : axes_) others &= ~(AxisSet{1} << index_of(axis));
    batch_ = l.spread(l.origin(), others, "i");
    batch_number_ = l.builder.block_number("batch", l.count(batch_));
    for (size_t i : {0, 1})
      tiles_.at(i) =
          l.builder.block_number(i == 0 ? "tile_a" : "tile_b", ceil_div(l.fusion.domain[index_of(axes_.at(i))], side_));

    const int64_t across = side_ / l.schedule.lanes;
    const int64_t down = std::min(side_, l.schedule.row_threads / across);
    const Affine y = l.builder.thread_number("y", down);
    x_ = l.builder.thread_number("x", across);
    iteration_ = l.builder.iteration_number("trip", side_ / down);
    line_ = (iteration_ * down) + y;
  }

  void run() {
    const int64_t lanes = l_.schedule.lanes;
    const int64_t pitch = side_ + 1;
    std::map<TermId, kernel::BufferRef> tiles;
    for (TermId load : l_.schedule.transpose.staged)
      tiles[load] = l_.builder.buffer(kernel::BufferKind::Shared, l_.fusion.terms[load].dtype, side_ * pitch, "a tile");

    const Sweep reading = sweep_along(0);
    l_.builder.repeat(iteration_, [&] {
      for (const auto& [load, tile] : tiles) {
        l_.builder.store(tile, (line_ * pitch) + (x_ * lanes),
                         l_.or_zero(load, reading.lines.place, [&](const auto& inside) { within(reading, inside); }));
      }
    });

    const Sweep writing = sweep_along(1);
    l_.builder.repeat(iteration_, [&] {
      TermEmitter emitter = l_.emitter(writing.lines.place);
      for (const auto& [load, tile] : tiles)
        emitter.bind(load, {l_.builder.load(tile, (x_ * (lanes * pitch)) + line_, lanes, pitch)});
      within(writing, [&] { emitter.store(l_.writes_for_each_row()); });
    });
  }

 private:
  /// Neighbouring threads take vectors along one axis of the tile, and iterations take lines along the other.
  struct Sweep {
    size_t along;
    Piece vectors;
    Piece lines;
  };

  Sweep sweep_along(size_t along) {
    Place start = batch_.place;
    start.vector_axis = axes_.at(along);
    const Piece vectors = l_.spread(start, AxisSet{1} << index_of(axes_.at(along)), along == 0 ? "a" : "vb");
    return {along, vectors,
            l_.spread(vectors.place, AxisSet{1} << index_of(axes_.at(1 - along)), along == 0 ? "b" : "la")};
  }

  void within(const Sweep& sweep, const std::function<void()>& inside) {
    l_.builder.split(batch_number_, batch_.coordinates, [&] {
      l_.builder.split((tiles_.at(sweep.along) * (side_ / l_.schedule.lanes)) + x_, sweep.vectors.coordinates, [&] {
        l_.builder.split((tiles_.at(1 - sweep.along) * side_) + line_, sweep.lines.coordinates, inside);
      });
    });
  }

  Lowering& l_;
  int64_t side_;
  std::array<VarId, 2> axes_;  ///< The staged operands are dense along the first, and the result along the second.
  Piece batch_;
  Affine batch_number_;
  std::array<Affine, 2> tiles_;
  Affine x_;
  Affine iteration_;
  Affine line_;
};

}  // namespace

void lower_transpose(Lowering& lowering) { TransposeLowering(lowering).run(); }

}  // namespace fuseproof
