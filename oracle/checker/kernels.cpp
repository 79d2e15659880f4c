// Proves one kernel, for all of its threads and iterations at once. Each rule is a small query about one or two sites.

#include <algorithm>

#include "compiler/plan/printer.h"
#include "oracle/checker/coverage.h"
#include "oracle/checker/kernel_proof.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

using kernel::BufferKind;

void check_capacity(const KernelProof& k) {
  const auto require_within = [&](int64_t count, int64_t limit, std::string_view what) {
    if (count > limit)
      refute({Hazard::OverCapacity, fmt::format("{} has {} {}; the limit is {}", k.where, count, what, limit),
              k.step.name});
  };
  require_within(k.kernel.blocks(), kernel::kMaxGridBlocks, "blocks");
  require_within(k.kernel.threads(), kernel::kMaxBlockThreads, "threads in a block");
  require_within(k.kernel.shared.bytes, kernel::kMaxSharedBytes, "bytes of shared memory");
  require_within(k.kernel.local.bytes, kernel::kMaxLocalBytes, "bytes of local buffers");
  for (BufferKind kind : kernel::kOnChipKinds) {
    const auto& [buffers, bytes] = k.kernel.memory(kind);
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].offset >= 0 && buffers[i].offset + buffers[i].bytes() <= bytes) continue;
      refute({Hazard::OverCapacity,
              fmt::format("in {0}, {1}{2} does not lie within the {3} bytes of {1} memory", k.where, name_of(kind), i,
                          bytes),
              k.step.name});
    }
  }
}

void check_reached_by_all(const KernelProof& k, const SyncPoint& sync_point) {
  const Affine thread = k.kernel.flatten(k.kernel.thread_vars);
  const std::vector<Guard>& guards = sync_point.conditions.guards;
  // Looks for one thread that is present at the sync point and another, of the same block and iteration, that is not.
  // The absent one fails one of the splits around it or, for a shuffle, is missing from a warp that is not full.
  for (size_t failed = 0; failed <= guards.size(); ++failed) {
    if (failed == guards.size() && (sync_point.is_barrier || k.kernel.threads() % kernel::kWarpSize == 0)) return;
    Footprint outer = sync_point.conditions;
    outer.guards.resize(failed);
    Query query{"divergence"};
    const Instance present(query, sync_point.conditions);
    Instance absent(query, outer);
    absent.share(present, k.kernel.block_vars);
    absent.share(present, sync_point.loops);
    const Affine warp_start = query.new_variable(ceil_div(k.kernel.threads(), kernel::kWarpSize)) * kernel::kWarpSize;
    query.formula = present.happens() && absent.happens();
    if (!sync_point.is_barrier) {
      query.formula = query.formula && !outside(present(thread) - warp_start, kernel::kWarpSize) &&
                      !outside(absent(thread) - warp_start, kernel::kWarpSize);
    }
    query.formula =
        query.formula && (failed < guards.size()
                              ? outside(absent(guards[failed].flat), guards[failed].position.highest(outer.extents) + 1)
                              : less(Affine(k.kernel.threads()), warp_start + kernel::kWarpSize));
    if (const auto point = k.find(query)) {
      refute({Hazard::Divergence,
              fmt::format("in {}, {} reaches a {}, but {}", k.where, k.who(present, sync_point.loops, *point),
                          sync_point.is_barrier ? "barrier" : "shuffle",
                          failed < guards.size() ? fmt::format("thread {} does not", absent(thread).at(*point))
                                                 : "its warp is not full"),
              k.step.name});
    }
  }
}

void check_in_bounds(const KernelProof& k, const Site& site) {
  const kernel::BufferRef buffer = site.buffer();
  const int64_t count = is_on_chip(site.buffer().kind)
                            ? k.kernel.buffer(buffer).elements
                            : elements_in(k.value_of(buffer), dtype_of(k.plan, k.step.access(buffer)));
  const Shape& extents = site.footprint.extents;
  if (k.proof.allows_shortcuts() && site.element.lowest(extents) >= 0 && site.element.highest(extents) < count) return;
  Query query{"bounds"};
  const Instance access(query, site.footprint);
  query.formula = access.happens() && outside(access(site.element), count);
  if (const auto point = k.find(query)) {
    k.refute_at(Hazard::OutOfBounds, site, access.address().at(*point),
                fmt::format("{}, which has {}", k.action(site, access, *point), count));
  }
}

void check_aligned(const KernelProof& k, const Site& site) {
  const int64_t width = site.transfer->vector_width * site.footprint.bytes;
  const auto lane = static_cast<VarId>(k.kernel.variables.size());
  const Affine first = site.footprint.address - Affine::of(lane, site.footprint.address.stride(lane));
  const auto is_aligned = [&](int64_t bytes) { return bytes % width == 0; };
  const bool space_is_aligned =
      is_on_chip(site.buffer().kind) || is_aligned(k.plan.spaces[k.value_of(site.buffer()).space].alignment);
  if (width == 1 || (k.proof.allows_shortcuts() && space_is_aligned && is_aligned(first.offset()) &&
                     std::ranges::all_of(first.strides(), is_aligned)))
    return;
  Query query{"alignment"};
  const Instance access(query, site.footprint);
  // It is in bounds, so its address is not negative.
  const Affine vectors = query.new_variable(std::max<int64_t>(first.highest(site.footprint.extents) / width, 0) + 1);
  const Affine rest = query.new_variable(width - 1) + 1;
  query.formula = access.happens() && equal(access[lane], Affine());
  if (space_is_aligned) query.formula = query.formula && equal(access(first), vectors * width + rest);
  if (const auto point = k.find(query)) {
    k.refute_at(Hazard::Misaligned, site, access.address().at(*point),
                fmt::format("{} as part of {} bytes", k.action(site, access, *point), width));
  }
}

/// The dataflow between steps sees only what a step lists, and the match with the graph takes the lists as exact. So
/// the kernel must touch no element outside them, and leave none of them out.
void check_matches_step(const KernelProof& k, kernel::BufferRef buffer) {
  const plan::Value& value = k.value_of(buffer);
  const std::string& space = k.plan.spaces[value.space].name;
  const bool is_write = buffer.kind == BufferKind::Write;
  const auto fail = [&](Hazard hazard, int64_t byte, std::string_view how) {
    refute({hazard,
            fmt::format("in {}, at {}+{}: element {} of {} is {}", k.where, space, byte,
                        (byte - value.offset) / size_of(dtype_of(k.plan, k.step.access(buffer))), describe(value), how),
            k.step.name, space, byte});
  };
  const Footprint listed = footprint_of(k.plan, k.step, k.step.access(buffer));
  std::vector<Footprint> touched;
  for (const Site& site : k.sites.accesses) {
    if (site.buffer() != buffer) continue;
    touched.push_back(site.footprint);
    if (const auto byte = find_uncovered(k.proof, site.footprint, {listed}, k.where)) {
      fail(Hazard::WrongAccess, *byte,
           is_write ? "stored, but the step does not list it" : "loaded, but the step does not list it");
    }
  }
  if (const auto byte = find_uncovered(k.proof, listed, touched, k.where)) {
    fail(is_write ? Hazard::PartialWrite : Hazard::WrongAccess, *byte,
         is_write ? "listed, but no thread stores it" : "listed, but no thread loads it");
  }
}

}  // namespace

void check_kernel(Proof& proof, const plan::Step& step, const kernel::Kernel& kernel) {
  const KernelProof k(proof, step, kernel);
  check_capacity(k);
  for (const SyncPoint& sync_point : k.sites.sync_points) check_reached_by_all(k, sync_point);
  for (const Site& site : k.sites.accesses) {
    check_in_bounds(k, site);
    check_aligned(k, site);
  }
  check_races(k);
  check_on_chip_loads(k);
  for (size_t i = 0; i < step.reads.size(); ++i) check_matches_step(k, {BufferKind::Read, i});
  for (size_t i = 0; i < step.writes.size(); ++i) check_matches_step(k, {BufferKind::Write, i});
}

}  // namespace fuseproof::checker
