#include "compiler/memory/allocation.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/shape.h"

namespace fuseproof {

Allocation Allocation::whole(int64_t bytes, int64_t alignment, size_t first, size_t last) {
  if (bytes == 0) return {bytes, alignment};
  return {bytes, alignment, {{static_cast<int64_t>(first), static_cast<int64_t>(last) + 1, 0, bytes}}};
}

std::optional<int64_t> distance_to_lie_above(const Allocation& upper, const Allocation& lower) {
  std::optional<int64_t> distance;
  auto over = upper.uses.begin();
  auto under = lower.uses.begin();
  while (over != upper.uses.end() && under != lower.uses.end()) {
    if (over->meets(*under)) distance = std::max(distance.value_or(under->high - over->low), under->high - over->low);
    ++(over->end < under->end ? over : under);
  }
  return distance;
}

int64_t lowest_free_offset(const Allocation& allocation, int64_t least, std::span<const PlacedAllocation> others) {
  std::vector<std::pair<int64_t, int64_t>> taken;  // An offset strictly between the two numbers of a pair collides.
  for (const auto& [other, offset] : others) {
    const std::optional<int64_t> above = distance_to_lie_above(allocation, *other);
    if (above)
      taken.emplace_back(offset - distance_to_lie_above(*other, allocation).value_or(0), checked_add(offset, *above));
  }
  std::ranges::sort(taken);
  int64_t offset = round_up(least, allocation.alignment);
  for (const auto& [below, above] : taken) {
    if (offset > below && offset < above) offset = round_up(above, allocation.alignment);
  }
  return offset;
}

int64_t peak_of(std::span<const Allocation> allocations, int64_t unit) {
  std::vector<std::pair<int64_t, int64_t>> changes;
  for (const Allocation& allocation : allocations) {
    for (const Allocation::Use& use : allocation.uses) {
      changes.emplace_back(use.begin, round_up(use.high - use.low, unit));
      changes.emplace_back(use.end, -changes.back().second);
    }
  }
  std::ranges::sort(changes);
  int64_t live = 0;
  int64_t peak = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, live = checked_add(live, change));
  return peak;
}

int64_t unit_of(std::span<const Allocation> allocations) {
  int64_t unit = 0;
  for (const Allocation& allocation : allocations) {
    unit = std::gcd(unit, std::gcd(allocation.alignment, allocation.fixed_offset.value_or(0)));
    for (const Allocation::Use& use : allocation.uses) unit = std::gcd(unit, use.low);
  }
  return std::max<int64_t>(unit, 1);
}

}  // namespace fuseproof
