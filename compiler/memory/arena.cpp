#include "compiler/memory/arena.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compiler/ir/shape.h"
#include "compiler/memory/arena_search.h"
#include "compiler/memory/holes.h"

namespace fuseproof {
namespace {

constexpr size_t kMostForGreed = 2'048;

int64_t height_of(std::span<const Allocation> allocations, const std::vector<int64_t>& offsets) {
  int64_t bytes = 0;
  for (size_t i = 0; i < allocations.size(); ++i)
    bytes = std::max(bytes, checked_add(offsets[i], allocations[i].bytes));
  return bytes;
}

/// Returns nothing if the deadline passes first.
std::optional<std::vector<int64_t>> pack_greedily(std::span<const Allocation> allocations, const Effort& effort) {
  std::vector<size_t> order(allocations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::tuple(!allocations[i].fixed_offset, -allocations[i].bytes, i); });
  std::vector<int64_t> offsets(allocations.size());
  // The lifetimes lie side by side, since most of the time goes to finding those that meet.
  std::vector<Allocation::Use> lifetimes;
  std::vector<PlacedAllocation> placed;
  std::vector<PlacedAllocation> neighbours;
  for (size_t next : order) {
    const Allocation& allocation = allocations[next];
    offsets[next] = allocation.fixed_offset.value_or(0);
    if (allocation.uses.empty()) continue;
    const Allocation::Use lifetime{allocation.uses.front().begin, allocation.uses.back().end};
    if (!allocation.fixed_offset) {
      if (effort.is_late()) return std::nullopt;
      neighbours.clear();
      for (size_t i = 0; i < placed.size(); ++i) {
        if (lifetime.meets(lifetimes[i])) neighbours.push_back(placed[i]);
      }
      offsets[next] = lowest_free_offset(allocation, 0, neighbours);
    }
    lifetimes.push_back(lifetime);
    placed.push_back({&allocation, offsets[next]});
  }
  return offsets;
}

/// Goes through time, and gives each buffer the smallest hole that it fits, above all that have a fixed offset. Gaps in
/// a lifetime are not used.
std::vector<int64_t> pack_in_time_order(std::span<const Allocation> allocations) {
  const int64_t unit = unit_of(allocations);
  int64_t floor = 0;
  std::vector<int64_t> starts(allocations.size());
  // Each event has its time, whether a buffer begins then, and which.
  std::vector<std::tuple<int64_t, bool, size_t>> events;
  for (size_t i = 0; i < allocations.size(); ++i) {
    const auto& [bytes, alignment, uses, fixed_offset] = allocations[i];
    starts[i] = fixed_offset.value_or(0);
    if (uses.empty()) continue;
    if (fixed_offset) floor = std::max(floor, round_up(*fixed_offset + bytes, unit));
    if (!fixed_offset) events.insert(events.end(), {{uses.front().begin, true, i}, {uses.back().end, false, i}});
  }
  std::ranges::sort(events);
  Holes holes;
  for (const auto& [time, begins, i] : events) {
    const int64_t bytes = round_up(allocations[i].bytes, unit) + allocations[i].alignment - unit;
    if (begins) {
      starts[i] = holes.take(bytes);
    } else {
      holes.give_back(starts[i], bytes);
      starts[i] = round_up(checked_add(floor, starts[i]), allocations[i].alignment);
    }
  }
  return starts;
}

/// The greedy packing is usually tighter, but looks at every pair of buffers. So it is tried on a large problem only if
/// there is a deadline.
std::vector<int64_t> first_packing(std::span<const Allocation> allocations, int64_t goal, const Effort& effort) {
  const bool is_large = allocations.size() > kMostForGreed;
  std::vector<int64_t> quick = is_large ? pack_in_time_order(allocations) : std::vector<int64_t>();
  if (is_large && (!effort.deadline || height_of(allocations, quick) <= goal)) return quick;
  std::optional<std::vector<int64_t>> greedy = pack_greedily(allocations, is_large ? effort : Effort{});
  if (!greedy || (is_large && height_of(allocations, quick) <= height_of(allocations, *greedy))) return quick;
  return std::move(*greedy);
}

int64_t least_bytes(std::span<const Allocation> allocations) {
  const int64_t unit = unit_of(allocations);
  // Only the topmost buffer can do without its padding.
  int64_t padding = 0;
  int64_t least = 0;
  for (const Allocation& allocation : allocations) {
    least = std::max(least, allocation.fixed_offset.value_or(0) + allocation.bytes);
    for (const Allocation::Use& use : allocation.uses) padding = std::max(padding, round_up(use.high, unit) - use.high);
  }
  return std::max({least, peak_of(allocations, unit) - padding, peak_of(allocations)});
}

/// Takes a share of the effort that is left.
Effort take(Effort& effort, int64_t numerator, int64_t denominator) {
  Effort share = {effort.work / denominator * numerator, effort.deadline};
  effort.work -= share.work;
  const auto now = std::chrono::steady_clock::now();
  if (effort.deadline) share.deadline = now + (*effort.deadline - now) / denominator * numerator;
  return share;
}

}  // namespace

Packing pack_arena(std::span<const Allocation> allocations, int64_t capacity, Effort effort) {
  Packing best{{}, 0, peak_of(allocations), least_bytes(allocations)};
  best.offsets = first_packing(allocations, std::max(capacity, best.least), effort);
  best.bytes = height_of(allocations, best.offsets);

  // The search tries the goal itself first, and then bisects between the highest failure and the best packing so far.
  int64_t lowest_untried = std::max(capacity, best.least);
  for (bool is_first = true; lowest_untried < best.bytes && !effort.is_spent(); is_first = false) {
    const int64_t goal = is_first ? lowest_untried : std::midpoint(lowest_untried, best.bytes - 1);
    Effort share = is_first ? take(effort, 3, 4) : take(effort, 1, 4);
    SearchResult found = search_packing(allocations, goal, share);
    effort.work += share.work;
    if (found.offsets) {
      best.offsets = std::move(*found.offsets);
      best.bytes = height_of(allocations, best.offsets);
    } else {
      lowest_untried = goal + 1;
      if (found.is_impossible) best.least = goal + 1;
    }
  }
  return best;
}

}  // namespace fuseproof
