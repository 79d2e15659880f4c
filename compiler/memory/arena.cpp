#include "compiler/memory/arena.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "compiler/ir/shape.h"
#include "compiler/memory/arena_search.h"
#include "compiler/memory/holes.h"

namespace fuseproof {
namespace {

int64_t height_of(std::span<const Allocation> allocations, const std::vector<int64_t>& offsets) {
  int64_t bytes = 0;
  for (size_t i = 0; i < allocations.size(); ++i)
    bytes = std::max(bytes, checked_add(offsets[i], allocations[i].bytes));
  return bytes;
}

std::vector<int64_t> pack_greedily(std::span<const Allocation> allocations) {
  std::vector<size_t> order(allocations.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::tuple(!allocations[i].fixed_offset, -allocations[i].bytes, i); });
  std::vector<int64_t> offsets(allocations.size());
  std::vector<PlacedAllocation> placed;
  for (size_t next : order) {
    const Allocation& allocation = allocations[next];
    offsets[next] = allocation.fixed_offset ? *allocation.fixed_offset : lowest_free_offset(allocation, 0, placed);
    placed.push_back({&allocation, offsets[next]});
  }
  return offsets;
}

/// Goes through time, and gives each buffer the smallest hole that it fits. Gaps in a lifetime are not used.
std::vector<int64_t> pack_in_time_order(std::span<const Allocation> allocations) {
  std::vector<std::tuple<int64_t, bool, size_t>> events;  // The time, and whether it begins.
  for (size_t i = 0; i < allocations.size(); ++i) {
    const std::vector<Allocation::Use>& uses = allocations[i].uses;
    if (!uses.empty()) events.insert(events.end(), {{uses.front().begin, true, i}, {uses.back().end, false, i}});
  }
  std::ranges::sort(events);
  const int64_t unit = unit_of(allocations);
  std::vector<int64_t> starts(allocations.size());
  Holes holes;
  for (const auto& [time, begins, i] : events) {
    const int64_t bytes = round_up(allocations[i].bytes, unit) + allocations[i].alignment - unit;
    if (begins) starts[i] = holes.take(bytes);
    if (!begins) holes.give_back(starts[i], bytes);
  }
  for (size_t i = 0; i < starts.size(); ++i) starts[i] = round_up(starts[i], allocations[i].alignment);
  return starts;
}

/// Greed packs more tightly, but looks at every pair.
std::vector<int64_t> first_packing(std::span<const Allocation> allocations, const Effort& effort) {
  const size_t most_for_greed = effort.deadline ? 20'000 : 2'048;
  const bool has_fixed =
      std::ranges::any_of(allocations, [](const Allocation& one) { return one.fixed_offset.has_value(); });
  return has_fixed || allocations.size() <= most_for_greed ? pack_greedily(allocations)
                                                           : pack_in_time_order(allocations);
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

/// Takes a share of what is left.
Effort take(Effort& effort, int64_t numerator, int64_t denominator) {
  Effort share = {effort.work / denominator * numerator, effort.deadline};
  effort.work -= share.work;
  const auto now = std::chrono::steady_clock::now();
  if (effort.deadline) share.deadline = now + (*effort.deadline - now) / denominator * numerator;
  return share;
}

}  // namespace

Packing pack_arena(std::span<const Allocation> allocations, int64_t capacity, Effort effort) {
  Packing best{first_packing(allocations, effort), 0, peak_of(allocations), least_bytes(allocations)};
  best.bytes = height_of(allocations, best.offsets);

  // First the goal itself, and then halfway between the highest miss and the best so far.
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
