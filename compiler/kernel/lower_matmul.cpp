// A block computes a square tile of the result, and each of its threads 4 x 4 elements of that:
//
//   for step
//     left[depth][m], right[depth][n] = the factors      all that comes before the product is computed here
//     for depth
//       totals += left[depth][4y..4y+3] * right[depth][4x..4x+3]
//   the epilogue, on the totals
//
// Beyond the tensors both factors are 0, so their products change no total.

#include <numeric>

#include "compiler/faults/faults.h"
#include "compiler/faults/wrong_kernels.h"
#include "compiler/fusion/axis_order.h"
#include "compiler/kernel/lowering.h"

namespace fuseproof {
namespace {

using kernel::BufferKind;
using kernel::RegId;
constexpr int64_t kPerThread = MatmulTiles::kPerThread;

class MatmulLowering {
 public:
  explicit MatmulLowering(Lowering& l)
      : l_(l), builder_(l.builder), tiles_(l.schedule.matmul), dtype_(l.fusion.terms[tiles_.factors[0]].dtype) {
    Place start = l.origin();
    start.lanes = 1;
    const AxisSet kept = kept_axes_of(l.fusion);
    batch_ = l.spread(start, kept & ~tiles_.own_axes[0] & ~tiles_.own_axes[1], "i");
    depth_ = l.spread(batch_.place, ~kept, "k");
    sides_[0] = l.spread(depth_.place, tiles_.own_axes[0], "m");
    sides_[1] = l.spread(depth_.place, tiles_.own_axes[1], "n");

    batch_number_ = builder_.block_number("batch", l.count(batch_));
    for (size_t i : {0, 1}) {
      firsts_.at(i) =
          builder_.block_number(i == 0 ? "tile_m" : "tile_n", ceil_div(l.count(sides_.at(i)), tiles_.side())) *
          tiles_.side();
      threads_.at(i) = builder_.thread_number(i == 0 ? "y" : "x", tiles_.threads_across);
    }
  }

  void run() {
    const Accumulator accumulator = l_.accumulator(0);
    std::vector<RegId> totals(kPerThread * kPerThread);
    for (RegId& total : totals) total = accumulator.identity()[0];

    builder_.loop("step", ceil_div(l_.count(depth_), tiles_.threads_across), [&](const Affine& step) {
      const std::array staged = {stage(0, step), stage(1, step)};
      builder_.loop("depth", tiles_.threads_across, [&](const Affine& depth) {
        const auto slice_of = [&](size_t i) {
          return builder_.load(staged.at(i), (depth * tiles_.pitch()) + (threads_.at(i) * kPerThread), kPerThread);
        };
        const std::array slices = {slice_of(0), slice_of(1)};
        auto total = totals.begin();
        for (RegId left : slices[0]) {
          for (RegId right : slices[1])
            accumulator.combine({*total++}, {builder_.compute(kernel::ScalarOp::Mul, {left, right})});
        }
      });
      for (size_t i = 0; planted(Fault::NarrowCarry) && i < totals.size(); ++i)
        faults::round_total(l_.builder, accumulator, totals[i]);
    });
    epilogue(totals);
  }

 private:
  /// Whether the factor's first load moves fastest along a reduced axis.
  bool is_dense_in_depth(TermId id) const {
    const Term& term = l_.fusion.terms[id];
    if (term.kind != Term::Kind::Load) return !term.operands.empty() && is_dense_in_depth(term.operands[0]);
    const Affine& index = l_.fusion.reads[static_cast<size_t>(term.integer)].index;
    return !index.is_constant() && index_of(fastest_axis(index)) >= l_.fusion.kept_axes();
  }

  kernel::BufferRef stage(size_t i, const Affine& step) {
    const int64_t across = tiles_.threads_across;
    const kernel::BufferRef tile =
        builder_.buffer(BufferKind::Shared, dtype_, across * tiles_.pitch(), "a tile of a factor");
    // x changes from one thread to the next, so it runs along the axis in which the factor is dense.
    const size_t deep = is_dense_in_depth(tiles_.factors.at(i)) ? 1 : 0;
    builder_.loop("part" + std::to_string(i), kPerThread, [&](const Affine& part) {
      const Affine along = (part * across) + threads_.at(1 - deep);
      const auto within = [&](const std::function<void()>& inside) {
        builder_.split(batch_number_, batch_.coordinates, [&] {
          builder_.split(firsts_.at(i) + along, sides_.at(i).coordinates,
                         [&] { builder_.split((step * across) + threads_.at(deep), depth_.coordinates, inside); });
        });
      };
      builder_.store(tile, (threads_.at(deep) * tiles_.pitch()) + along,
                     l_.or_zero(tiles_.factors.at(i), sides_.at(i).place, within));
    });
    return tile;
  }

  void epilogue(const std::vector<RegId>& totals) {
    const kernel::BufferRef results =
        builder_.buffer(BufferKind::Local, dtype_, std::ssize(totals), "a thread's totals");
    builder_.store(results, {}, totals);

    Place start = sides_[0].place;
    const bool is_along_n = (tiles_.own_axes[1] >> index_of(start.vector_axis)) % 2 == 1;
    const int64_t lanes = start.lanes = is_along_n ? std::gcd(l_.schedule.lanes, kPerThread) : 1;
    const Piece columns = l_.spread(start, tiles_.own_axes[1], "vn");
    const Affine first_column = divided(firsts_[1] + (threads_[1] * kPerThread), lanes);

    builder_.split(batch_number_, batch_.coordinates, [&] {
      builder_.loop("down", kPerThread, [&](const Affine& down) {
        builder_.split(firsts_[0] + (threads_[0] * kPerThread) + down, sides_[0].coordinates, [&] {
          builder_.loop("across", kPerThread / lanes, [&](const Affine& across) {
            TermEmitter emitter = l_.emitter(columns.place);
            emitter.bind(l_.fusion.reductions[0].results[0],
                         {builder_.load(results, (down * kPerThread) + (across * lanes), lanes)});
            builder_.split(first_column + across, columns.coordinates,
                           [&] { emitter.store(l_.writes_for_each_row()); });
          });
        });
      });
    });
  }

  static Affine divided(const Affine& multiple, int64_t divisor) {
    std::vector<int64_t> strides = multiple.strides();
    for (int64_t& stride : strides) stride /= divisor;
    return Affine(0, std::move(strides));
  }

  Lowering& l_;
  KernelBuilder& builder_;
  const MatmulTiles& tiles_;
  DType dtype_;
  Piece batch_;
  Piece depth_;
  Affine batch_number_;
  // These two have an entry for each factor.
  std::array<Piece, 2> sides_;
  std::array<Affine, 2> firsts_;  ///< The block's tile starts here.
  std::array<Affine, 2> threads_;
};

}  // namespace

void lower_matmul(Lowering& lowering) { MatmulLowering(lowering).run(); }

}  // namespace fuseproof
