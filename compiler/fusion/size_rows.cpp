#include "compiler/fusion/size_rows.h"

#include <algorithm>
#include <bit>

namespace fuseproof {
namespace {

using kernel::BufferKind;
using kernel::kWarpSize;

constexpr int64_t kUsualBlockThreads = 256;
/// A thread with a few loads in flight hides their latency.
constexpr int64_t kIterationsPerThread = 4;
/// This many blocks of the usual size keep one multiprocessor busy.
constexpr int64_t kBlocksPerMultiprocessor = 4;
/// With fewer iterations than this for each thread, the partial results and the second launch cost more than they gain.
constexpr int64_t kIterationsPerPart = 16;
constexpr int64_t kElementsPerThread = 16;
constexpr int64_t kSerialRows = 4;
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kRegisterBytes = 4;

int64_t iterations_of(const Schedule& s) { return ceil_div(s.column_vectors(), s.peers); }
int64_t blocks_of(const Schedule& s) { return ceil_div(s.row_vectors(), s.row_threads); }

/// Like every count here, this assumes that no buffer is reused. So a kernel never depends on reuse in order to fit.
int64_t scratch_bytes(const Schedule& s) {
  int64_t bytes = 0;
  for (const Fusion::Reduction& reduction : s.fusion.reductions) {
    for (TermId input : reduction.inputs) {
      bytes += round_up(s.sharers() * s.row_threads * s.row_lanes() * size_of(s.fusion.terms[input].dtype),
                        kernel::kMaxVectorBytes);
    }
  }
  return s.sharers() == 1 ? 0 : bytes;
}

/// Shuffles need whole warps, even where there are too few rows to fill one.
void set_inner_peers(Schedule& s, int64_t peers, const DeviceLimits& device) {
  s.peers = peers <= kWarpSize ? power_of_two_from(peers) : round_up(peers, kWarpSize);
  const int64_t threads = std::clamp(power_of_two_from(s.row_vectors()) * s.peers, kWarpSize, usual_threads(device));
  s.row_threads = std::max<int64_t>(threads / s.peers, 1);
}

void set_outer_peers(Schedule& s, int64_t across, int64_t peers) {
  s.row_threads = across;
  s.peers = std::max(peers, kWarpSize / across);
}

void size_inner_reduction(Schedule& s, const DeviceLimits& device) {
  const int64_t length = s.column_vectors();
  const bool has_enough_rows = s.row_vectors() * s.fusion.parts >= device.multiprocessors;
  int64_t peers = has_enough_rows
                      ? std::min(power_of_two_from(ceil_div(length, kIterationsPerThread)), usual_threads(device))
                      : std::min(power_of_two_from(length), device.max_threads);
  for (set_inner_peers(s, peers, device); scratch_bytes(s) > device.shared_bytes; set_inner_peers(s, peers, device))
    peers /= 2;
}

void size_outer_reduction(Schedule& s, const DeviceLimits& device) {
  const int64_t rows = s.row_vectors();
  const int64_t length = s.column_vectors();
  if (length <= kIterationsPerThread || rows >= device.multiprocessors * kBlocksPerMultiprocessor * kUsualBlockThreads)
    return;
  // Where the rows are too short to be cut into parts, narrower blocks are the way to get more blocks.
  int64_t across = std::min(power_of_two_from(rows), kWarpSize);
  const bool is_long = length >= 2 * kIterationsPerPart * usual_threads(device) / across;
  while (!is_long && across > 4 && rows / across < device.multiprocessors) across /= 2;
  int64_t peers = std::min(power_of_two_from(ceil_div(length, kIterationsPerThread)), usual_threads(device) / across);
  for (set_outer_peers(s, across, peers); scratch_bytes(s) > device.shared_bytes; set_outer_peers(s, across, peers))
    peers /= 2;
}

/// Narrow elements count as a register each, since nothing makes the CUDA compiler pack them.
int64_t register_bytes(const Schedule& s, TermId term, int64_t elements) {
  return elements * std::max(size_of(s.fusion.terms[term].dtype), kRegisterBytes);
}

/// Assigns each saved term to an on-chip memory, and prefers registers while there are any left.
bool find_assignments(Schedule& s, bool may_use_shared, const DeviceLimits& device) {
  const int64_t elements = iterations_of(s) * s.lanes;
  int64_t registers = 0;
  int64_t shared = scratch_bytes(s);
  for (const RowPass& pass : s.passes) {
    for (TermId term : pass.saved) {
      const bool fits_registers = registers + register_bytes(s, term, elements) <= device.register_bytes;
      if (!fits_registers && !may_use_shared) return false;
      s.assignments[term] = fits_registers ? BufferKind::Local : BufferKind::Shared;
      const int64_t bytes = elements * s.peers * s.row_threads * size_of(s.fusion.terms[term].dtype);
      registers += fits_registers ? register_bytes(s, term, elements) : 0;
      shared += fits_registers ? 0 : round_up(bytes, kernel::kMaxVectorBytes);
    }
  }
  return shared <= device.shared_bytes;
}

/// Tries ever more threads for a row, until it fits.
bool fit_inner_rows(Schedule& s, bool may_use_shared, const Options& options) {
  const DeviceLimits& device = options.device;
  const bool is_forced = options.scheduler == ReductionScheduler::Tiled;
  const auto fits_with_fewest_rows = [&] {
    s.row_threads = s.peers == 1 ? 1 : std::max<int64_t>(kWarpSize / s.peers, 1);
    return find_assignments(s, may_use_shared, device);
  };
  const int64_t length = s.column_vectors();
  const bool has_enough_rows = is_forced || s.row_vectors() >= device.multiprocessors;
  const int64_t trip_count = has_enough_rows ? std::max<int64_t>(kElementsPerThread / s.lanes, 1) : 1;
  for (int64_t peers = ceil_div(length, trip_count);; peers *= 2) {
    set_inner_peers(s, std::min({peers, length, device.max_threads}), device);
    if (is_forced ? fits_with_fewest_rows() : find_assignments(s, may_use_shared, device)) return true;
    // Several short rows share a block, so it may fit if it takes fewer of them.
    if (peers >= std::min(length, device.max_threads)) return fits_with_fewest_rows();
  }
}

/// Tries ever narrower blocks, down to those that still use whole sectors, and then fewer lanes.
bool fit_outer_rows(Schedule& s, bool may_use_shared, const Options& options) {
  const DeviceLimits& device = options.device;
  int64_t narrowest = kSectorBytes;
  for (const Fusion::Read& read : s.fusion.reads) narrowest = std::min(narrowest, size_of(read.dtype));
  const int64_t most_lanes = s.lanes;
  for (; s.lanes > 0; s.lanes /= 2) {
    const int64_t widest = std::min(power_of_two_from(s.row_vectors()), kWarpSize);
    const int64_t least = std::clamp<int64_t>(kSectorBytes / (narrowest * s.lanes), 1, widest);
    for (int64_t across = widest; across >= least; across /= 2) {
      const int64_t wanted = power_of_two_from(ceil_div(s.column_vectors() * s.lanes, kElementsPerThread));
      set_outer_peers(s, across, std::min(wanted, device.max_threads / across));
      if (find_assignments(s, may_use_shared, device)) return true;
    }
  }
  s.lanes = most_lanes;
  return false;
}

/// Where there are blocks to spare, each takes several rows, and loads the operands that are broadcast only once.
void preload_broadcasts(Schedule& s, const Options& options) {
  const DeviceLimits& device = options.device;
  const int64_t blocks_to_keep = options.scheduler == ReductionScheduler::Tiled
                                     ? 0
                                     : kSerialRows * kBlocksPerMultiprocessor * device.multiprocessors;
  if (!s.is_inner() || blocks_of(s) < blocks_to_keep || s.row_vectors() == 1) return;
  const int64_t elements = iterations_of(s) * s.lanes;
  int64_t registers = 0;
  for (const auto& [term, assignment] : s.assignments)
    registers += assignment == BufferKind::Local ? register_bytes(s, term, elements) : 0;

  const IdVector<TermId, AxisSet> axes = axes_of_terms(s.fusion);
  const AxisSet kept = kept_axes_of(s.fusion);
  for (TermId id : axes.ids()) {
    const Term& term = s.fusion.terms[id];
    const bool is_by_row = (axes[id] & kept) != 0;
    const bool is_by_column = (axes[id] & ~kept) != 0;
    if (term.kind != Term::Kind::Load || !term.operands.empty() || is_by_row == is_by_column) continue;
    const int64_t bytes = register_bytes(s, id, is_by_row ? kSerialRows : elements);
    if (registers + bytes > device.register_bytes) continue;
    registers += bytes;
    s.preloaded.push_back(id);
    s.serial_rows = kSerialRows;
  }
}

bool size_persistent(Schedule& s, const Options& options) {
  for (const bool may_use_shared : {false, true}) {
    for (const Saving saving : {Saving::Costly, Saving::Loads}) {
      s.passes = passes_over_rows(s.fusion, saving);
      s.assignments.clear();
      if (!(s.is_inner() ? fit_inner_rows : fit_outer_rows)(s, may_use_shared, options)) continue;
      preload_broadcasts(s, options);
      return true;
    }
  }
  return false;
}

}  // namespace

int64_t usual_threads(const DeviceLimits& device) { return std::min(kUsualBlockThreads, device.max_threads); }

int64_t power_of_two_from(int64_t count) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count))); }

bool size_rows(Schedule& schedule, const Options& options) {
  const DeviceLimits& device = options.device;
  schedule.row_threads = std::min(round_up(schedule.row_vectors(), kWarpSize), usual_threads(device));
  if (schedule.passes.size() > 1 && !schedule.fusion.is_scan()) return size_persistent(schedule, options);
  if (schedule.is_inner()) size_inner_reduction(schedule, device);
  if (schedule.kind == ScheduleKind::OuterReduction) size_outer_reduction(schedule, device);
  return true;
}

int64_t parts_for(const Schedule& schedule, const Options& options) {
  const DeviceLimits& device = options.device;
  const int64_t peers = std::min(schedule.peers, usual_threads(device));
  const int64_t trip_count = ceil_div(schedule.column_vectors(), peers);
  if (options.scheduler == ReductionScheduler::Grid)
    return std::min(schedule.column_vectors(), std::max<int64_t>(trip_count / 2, 2));
  const int64_t wanted = 2 * kBlocksPerMultiprocessor * device.multiprocessors / blocks_of(schedule);
  const bool is_busy = blocks_of(schedule) >= kBlocksPerMultiprocessor * device.multiprocessors / 2;
  return is_busy ? 1 : std::max<int64_t>(std::min(wanted, trip_count / kIterationsPerPart), 1);
}

}  // namespace fuseproof
