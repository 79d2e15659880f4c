#include "compiler/fusion/tiles.h"

#include <algorithm>
#include <numeric>

#include "compiler/fusion/axis_order.h"
#include "compiler/fusion/size_rows.h"

namespace fuseproof {
namespace {

constexpr int64_t kWidestTranspose = 64;
constexpr int64_t kNarrowestTranspose = 4;
constexpr int64_t kMostThreadsAcross = 16;

/// Below this, most of a tile would be empty.
int64_t shortest_side(const Options& options) { return options.scheduler == ReductionScheduler::Tiled ? 2 : 16; }

int64_t count_along(const Fusion& fusion, AxisSet axes) {
  int64_t count = 1;
  for (size_t axis = 0; axis < fusion.domain.size(); ++axis) count *= (axes >> axis) % 2 == 1 ? fusion.domain[axis] : 1;
  return count;
}

/// The loads that are dense along one and the same axis, other than the last.
TransposeTiles find_transposed_loads(const Fusion& fusion, const Options& options) {
  const auto last = static_cast<VarId>(fusion.domain.size() - 1);
  TransposeTiles tiles;
  for (size_t i = 0; i < fusion.terms.size(); ++i) {
    const Term& term = fusion.terms[static_cast<TermId>(i)];
    if (term.kind != Term::Kind::Load || !term.operands.empty()) continue;
    const Affine& index = fusion.reads[static_cast<size_t>(term.integer)].index;
    // An operand that a write may overwrite must be read by the thread that writes it, so it cannot be staged.
    if (index.stride(last) == 0 || std::ranges::count(fusion.writes, index, &Fusion::Write::index) > 0) continue;
    const VarId axis = fastest_axis(index);
    if (axis == last || fusion.domain[index_of(axis)] < shortest_side(options)) continue;
    if (tiles.staged.empty()) tiles.read_axis = axis;
    if (axis == tiles.read_axis) tiles.staged.push_back(static_cast<TermId>(i));
  }
  return tiles;
}

}  // namespace

std::optional<MatmulTiles> find_matmul_tiles(const Fusion& fusion, const Options& options) {
  const bool is_forced_otherwise =
      options.scheduler != ReductionScheduler::Auto && options.scheduler != ReductionScheduler::Tiled;
  if (is_forced_otherwise || fusion.reductions.size() != 1 || fusion.reductions[0].combiner != Combiner::Sum ||
      std::ranges::any_of(fusion.writes, &Fusion::Write::in_reduction_loop))
    return std::nullopt;
  const Term& product = fusion.terms[fusion.reductions[0].inputs[0]];
  if (product.kind != Term::Kind::Compute || product.op != kernel::ScalarOp::Mul) return std::nullopt;

  const IdVector<TermId, AxisSet> axes = axes_of_terms(fusion);
  const AxisSet left = axes[product.operands[0]] & kept_axes_of(fusion);
  const AxisSet right = axes[product.operands[1]] & kept_axes_of(fusion);
  MatmulTiles tiles{{product.operands[0], product.operands[1]}, {left & ~right, right & ~left}};
  // Neighbouring threads run along the second factor's axes, so the factor with the later axes is made the second.
  if (tiles.own_axes[0] > tiles.own_axes[1]) {
    std::ranges::reverse(tiles.factors);
    std::ranges::reverse(tiles.own_axes);
  }
  const int64_t side = std::min(count_along(fusion, tiles.own_axes[0]), count_along(fusion, tiles.own_axes[1]));
  if (std::min(side, 2 * fusion.row_length()) < shortest_side(options)) return std::nullopt;

  const DeviceLimits& device = options.device;
  int64_t& across = tiles.threads_across;
  across = std::clamp<int64_t>(power_of_two_from(side / 2), 2, kMostThreadsAcross);
  while (across * across > device.max_threads ||
         2 * across * tiles.pitch() * size_of(product.dtype) > device.shared_bytes)
    across /= 2;
  return tiles;
}

void tile_transposes(Schedule& schedule, const Options& options) {
  const Fusion& fusion = schedule.fusion;
  if (fusion.domain.size() < 2 || fusion.domain.back() < shortest_side(options)) return;
  TransposeTiles tiles = find_transposed_loads(fusion, options);
  if (tiles.staged.empty()) return;

  const int64_t across = fusion.domain[index_of(tiles.read_axis)];
  const int64_t lanes = std::gcd(schedule.lanes, std::gcd(across, fusion.domain.back()));
  const auto fits = [&](int64_t side) {
    int64_t bytes = 0;
    for (TermId load : tiles.staged)
      bytes += round_up(side * (side + 1) * size_of(fusion.terms[load].dtype), kernel::kMaxVectorBytes);
    return bytes <= options.device.shared_bytes && side / lanes <= options.device.max_threads;
  };
  tiles.side =
      std::clamp(power_of_two_from(std::min(across, fusion.domain.back())), kNarrowestTranspose, kWidestTranspose);
  while (tiles.side >= kNarrowestTranspose && !fits(tiles.side)) tiles.side /= 2;
  if (tiles.side < kNarrowestTranspose) return;

  schedule.kind = ScheduleKind::Transpose;
  schedule.lanes = std::min(lanes, tiles.side);
  schedule.row_threads = usual_threads(options.device);
  schedule.transpose = std::move(tiles);
}

}  // namespace fuseproof
