#include "compiler/fusion/scheduler.h"

#include <algorithm>
#include <numeric>

#include "compiler/fusion/axis_order.h"
#include "compiler/fusion/size_rows.h"
#include "compiler/fusion/tiles.h"

namespace fuseproof {
namespace {

/// Bounds the registers that one operand's lanes take, where narrow and wide dtypes meet.
constexpr int64_t kMaxLaneBytes = 64;

/// The reads that move along a reduced axis, sorted by whether their fastest axis is a kept or a reduced one.
struct ReadOrders {
  std::vector<Affine> fastest_reduced;
  std::vector<Affine> fastest_kept;
};

ReadOrders classify_reads(const Fusion& fusion) {
  ReadOrders orders;
  const bool has_many_persistent_rows = fusion.kept_axes() > 0 && is_persistent(fusion);
  for (const Fusion::Read& read : fusion.reads) {
    // An operand that all rows share, such as a weight, says nothing of how the rows lie.
    const bool is_shared = has_many_persistent_rows && !read.index.is_constant() &&
                           index_of(read.index.variables().front()) >= fusion.kept_axes();
    if (read.index.strides().size() <= fusion.kept_axes() || is_shared) continue;
    const bool is_kept = index_of(fastest_axis(read.index)) < fusion.kept_axes();
    (is_kept ? orders.fastest_kept : orders.fastest_reduced).push_back(read.index);
  }
  return orders;
}

ScheduleKind choose_kind(const Fusion& fusion, const ReadOrders& orders, const Options& options) {
  if (fusion.is_scatter()) return ScheduleKind::Scatter;
  if (fusion.reductions.empty()) return ScheduleKind::Pointwise;
  // A plain matmul has as many reads of each kind. It becomes an outer reduction, in which one operand is coalesced and
  // the other is the same for all of a warp.
  bool is_inner = orders.fastest_reduced.size() > orders.fastest_kept.size() || fusion.kept_axes() == 0;
  if (fusion.is_scan()) {
    is_inner = options.scheduler == ReductionScheduler::Tiled ||
               (fusion.row_length() >= kernel::kWarpSize && (is_inner || fusion.rows() < kernel::kWarpSize));
  }
  if (options.scheduler == ReductionScheduler::Inner) is_inner = true;
  if (options.scheduler == ReductionScheduler::Outer) is_inner = false;
  if (fusion.is_scan()) return is_inner ? ScheduleKind::BlockScan : ScheduleKind::Scan;
  return is_inner ? ScheduleKind::InnerReduction : ScheduleKind::OuterReduction;
}

/// Neighbouring threads should touch neighbouring bytes, so the axes that they run along follow the main access.
std::vector<size_t> axis_order(const Fusion& fusion, ScheduleKind kind, const ReadOrders& orders) {
  std::vector<size_t> order(fusion.domain.size());
  std::iota(order.begin(), order.end(), 0);
  if (kind == ScheduleKind::Pointwise) follow(fusion.writes[0].index, 0, order.size(), order);
  if (kind == ScheduleKind::InnerReduction && !orders.fastest_reduced.empty())
    follow(orders.fastest_reduced[0], fusion.kept_axes(), order.size(), order);
  if (kind == ScheduleKind::OuterReduction && !orders.fastest_kept.empty())
    follow(orders.fastest_kept[0], 0, fusion.kept_axes(), order);
  return order;
}

/// Chooses enough lanes for the narrowest dense access to fill a vector. Their number divides the axis, unless a tail
/// is allowed and every row of vectors would still start aligned.
int64_t choose_lanes(const Fusion& fusion, VarId axis, bool may_have_tail, const DeviceLimits& device) {
  int64_t wanted = 1;
  int64_t widest = 1;
  int64_t alignment = 0;
  const auto consider = [&](const Affine& index, DType dtype) {
    if (index.stride(axis) != 0) widest = std::max(widest, size_of(dtype));
    if (index.stride(axis) != 1) return;
    wanted = std::max(wanted, device.vector_bytes / size_of(dtype));
    alignment = std::gcd(alignment, index.offset());
    for (VarId other : index.variables()) alignment = std::gcd(alignment, other == axis ? 0 : index.stride(other));
  };
  for (const Fusion::Read& read : fusion.reads) consider(read.index, read.dtype);
  for (const Fusion::Write& write : fusion.writes) consider(write.index, fusion.terms[write.value].dtype);

  wanted = std::min(wanted, kMaxLaneBytes / widest);
  const int64_t extent = fusion.domain[index_of(axis)];
  const bool looks_up =
      std::ranges::any_of(fusion.reads, [](const Fusion::Read& read) { return !read.lookups.empty(); });
  const bool has_tail = may_have_tail && !looks_up && extent > 2 * wanted;
  return std::max(std::gcd(wanted, extent), has_tail ? std::gcd(wanted, alignment) : 1);
}

void vectorise(Schedule& schedule, const DeviceLimits& device) {
  const Fusion& fusion = schedule.fusion;
  if ((schedule.is_inner() ? fusion.reduced_axes : fusion.kept_axes()) == 0) return;
  schedule.vector_axis = static_cast<VarId>((schedule.is_inner() ? fusion.domain.size() : fusion.kept_axes()) - 1);
  const bool may_have_tail = schedule.kind == ScheduleKind::Pointwise ||
                             (schedule.kind == ScheduleKind::InnerReduction && schedule.passes.size() == 1);
  schedule.lanes = choose_lanes(fusion, schedule.vector_axis, may_have_tail, device);
}

}  // namespace

bool is_persistent(const Fusion& fusion) {
  const bool may_be =
      fusion.reductions.size() > 1 || std::ranges::any_of(fusion.writes, &Fusion::Write::in_reduction_loop);
  return may_be && !fusion.is_scan() && !fusion.is_scatter() && passes_over_rows(fusion).size() > 1;
}

std::optional<Schedule> schedule(Fusion fusion, const Options& options) {
  const ReadOrders orders = classify_reads(fusion);
  const ScheduleKind kind = choose_kind(fusion, orders, options);
  // A matmul's result is written in tiles, so its axes stay in the result's order.
  const bool is_tiled_matmul = find_matmul_tiles(fusion, options).has_value();
  rearrange(fusion, axis_order(fusion, is_tiled_matmul ? ScheduleKind::Matmul : kind, orders));

  Schedule result{kind, std::move(fusion)};
  if (const auto tiles = find_matmul_tiles(result.fusion, options)) {
    result.kind = ScheduleKind::Matmul;
    result.matmul = *tiles;
  }
  if (!result.fusion.reductions.empty()) result.passes = passes_over_rows(result.fusion);
  vectorise(result, options.device);
  if (kind == ScheduleKind::Pointwise) tile_transposes(result, options);
  if (result.kind == ScheduleKind::Matmul || result.kind == ScheduleKind::Transpose) return result;
  return size_rows(result, options) ? std::optional(std::move(result)) : std::nullopt;
}

int64_t choose_parts(const Fusion& fusion, const Options& options) {
  if (fusion.reductions.empty() || fusion.is_scan() || is_persistent(fusion)) return 1;
  const std::optional<Schedule> whole = schedule(fusion, options);
  return whole && whole->kind != ScheduleKind::Matmul ? parts_for(*whole, options) : 1;
}

}  // namespace fuseproof
