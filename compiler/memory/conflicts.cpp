#include "compiler/memory/conflicts.h"

#include <algorithm>
#include <tuple>

#include "compiler/ir/shape.h"

namespace fuseproof {
namespace {

/// The time at which each section starts.
std::vector<int64_t> section_starts(const std::vector<Conflicts::Buffer>& buffers) {
  std::vector<std::pair<int64_t, bool>> events;  // At one time, the ends come first.
  for (const Conflicts::Buffer& buffer : buffers) {
    for (const Allocation::Use& use : buffer.allocation->uses)
      events.insert(events.end(), {{use.begin, true}, {use.end, false}});
  }
  std::ranges::sort(events);
  std::vector<int64_t> starts;
  for (size_t i = 0; i + 1 < events.size(); ++i) {
    if (events[i].second && !events[i + 1].second) starts.push_back(events[i].first);
  }
  return starts;
}

void link(Conflicts& conflicts, size_t a, size_t b) {
  Conflicts::Buffer& first = conflicts.buffers[a];
  Conflicts::Buffer& second = conflicts.buffers[b];
  const std::optional<int64_t> above = distance_to_lie_above(*second.allocation, *first.allocation);
  const std::optional<int64_t> below = distance_to_lie_above(*first.allocation, *second.allocation);
  if (!above || !below) return;
  const auto has_no_padding = [&](const Allocation& x) {
    return x.alignment == conflicts.unit && x.bytes % x.alignment == 0;
  };
  const bool are_twins = conflicts.is_plain && first.begin == second.begin && first.end == second.end &&
                         has_no_padding(*first.allocation) && has_no_padding(*second.allocation);
  first.neighbours.push_back({b, *above, *below, are_twins});
  second.neighbours.push_back({a, *below, *above, are_twins});
}

}  // namespace

std::optional<Conflicts> find_conflicts(std::span<const Allocation> allocations, const Effort& effort) {
  Conflicts conflicts;
  conflicts.unit = unit_of(allocations);
  for (size_t i = 0; i < allocations.size(); ++i) {
    const Allocation& allocation = allocations[i];
    if (allocation.uses.empty()) continue;
    if (allocation.fixed_offset) conflicts.fixed.push_back({&allocation, *allocation.fixed_offset});
    if (!allocation.fixed_offset) conflicts.buffers.push_back({&allocation, i});
    conflicts.is_plain &= allocation.is_whole() && !allocation.fixed_offset;
  }

  const std::vector<int64_t> starts = section_starts(conflicts.buffers);
  const auto section_at = [&](int64_t time) {
    return static_cast<size_t>(std::ranges::lower_bound(starts, time) - starts.begin());
  };
  conflicts.sections = starts.size();
  for (Conflicts::Buffer& buffer : conflicts.buffers) {
    for (const Allocation::Use& use : buffer.allocation->uses)
      buffer.pieces.push_back(
          {section_at(use.begin), section_at(use.end), round_up(use.high - use.low, conflicts.unit)});
    buffer.begin = buffer.pieces.front().begin;
    buffer.end = buffer.pieces.back().end;
  }

  std::vector<Conflicts::Buffer>& buffers = conflicts.buffers;
  std::ranges::sort(
      buffers, {}, [](const Conflicts::Buffer& b) { return std::tuple(b.begin, b.end, b.allocation->bytes, b.index); });
  for (size_t a = 0; a < buffers.size(); ++a) {
    if (effort.is_late()) return std::nullopt;
    for (size_t b = a + 1; b < buffers.size() && buffers[b].begin < buffers[a].end; ++b) link(conflicts, a, b);
  }
  return conflicts;
}

}  // namespace fuseproof
