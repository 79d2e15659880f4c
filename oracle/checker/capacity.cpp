// Checks that the spaces of a tier fit its capacity. A tier starts at an address that suits every alignment, and the
// plan leaves the order of its spaces open. So the plan is refuted only if no order fits.

#include <algorithm>
#include <limits>
#include <set>

#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

using Spaces = std::vector<const plan::Space*>;

/// Finding the best order is as hard as bin packing, and takes a table with an entry for each subset.
constexpr size_t kMostSpacesToOrder = 18;

int64_t padding_of(int64_t bytes, int64_t alignment) { return (alignment - (bytes % alignment)) % alignment; }

int64_t end_after(int64_t start, const plan::Space& space) {
  return checked_add(checked_add(start, padding_of(start, space.alignment)), space.bytes);
}

int64_t bytes_in_order(const Spaces& spaces) {
  int64_t end = 0;
  for (const plan::Space* space : spaces) end = end_after(end, *space);
  return end;
}

/// The most aligned come first, and among those the one with most padding comes last.
Spaces by_alignment(Spaces spaces) {
  std::ranges::sort(spaces, {}, [](const plan::Space* space) {
    return std::pair(-space->alignment, padding_of(space->bytes, space->alignment));
  });
  return spaces;
}

/// Take the spaces whose alignment is at least some `a`. In any order, each of them but the last keeps the next one a
/// whole multiple of `a` away, so their padded sizes, less the largest padding, are a lower bound.
int64_t lower_bound_of(const Spaces& spaces) {
  std::set<int64_t> alignments;
  for (const plan::Space* space : spaces) alignments.insert(space->alignment);
  int64_t bound = 0;
  for (int64_t alignment : alignments) {
    int64_t bytes = 0;
    int64_t most_padding = 0;
    for (const plan::Space* space : spaces) {
      if (space->alignment < alignment) continue;
      bytes = checked_add(bytes, space->bytes + padding_of(space->bytes, alignment));
      most_padding = std::max(most_padding, padding_of(space->bytes, alignment));
    }
    bound = std::max(bound, bytes - most_padding);
  }
  return bound;
}

int64_t bytes_in_best_order(const Spaces& spaces) {
  std::vector<int64_t> ends(size_t{1} << spaces.size(), std::numeric_limits<int64_t>::max());
  ends[0] = 0;
  for (size_t subset = 1; subset < ends.size(); ++subset) {
    for (size_t last = 0; last < spaces.size(); ++last) {
      const size_t bit = size_t{1} << last;
      if ((subset & bit) != 0) ends[subset] = std::min(ends[subset], end_after(ends[subset ^ bit], *spaces[last]));
    }
  }
  return ends.back();
}

void check_sum(const Spaces& spaces, Tier tier, int64_t capacity) {
  int64_t taken = 0;
  for (const plan::Space* space : spaces) {
    if (space->bytes > capacity - taken) {
      refute({Hazard::OverCapacity,
              fmt::format("the space {} takes {} bytes, but the tier {} has {}{}", space->name, space->bytes,
                          name_of(tier), capacity - taken, taken > 0 ? fmt::format(" of its {} left", capacity) : ""),
              {},
              space->name,
              capacity - taken});
    }
    taken += space->bytes;
  }
}

}  // namespace

void check_capacity(Proof& proof, Tier tier, int64_t capacity) {
  Spaces spaces;
  for (const plan::Space& space : proof.plan().spaces) {
    if (space.tier == tier && space.bytes > 0) spaces.push_back(&space);
  }
  check_sum(spaces, tier, capacity);
  if (bytes_in_order(spaces) <= capacity || bytes_in_order(by_alignment(spaces)) <= capacity) return;
  const bool is_exact = spaces.size() <= kMostSpacesToOrder;
  const int64_t least = is_exact ? bytes_in_best_order(spaces) : lower_bound_of(spaces);
  if (least > capacity) {
    refute({Hazard::OverCapacity,
            fmt::format("with their alignments, the {} spaces of the tier {} take at least {} bytes in any order, but "
                        "it has {}",
                        spaces.size(), name_of(tier), least, capacity)});
  }
  if (!is_exact) {
    proof.mark_unknown(
        fmt::format("as they are listed, the {} spaces of the tier {} take {} of its {} bytes with their "
                    "alignments; list them in an order that fits",
                    spaces.size(), name_of(tier), bytes_in_order(spaces), capacity));
  }
}

}  // namespace fuseproof::checker
