#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace fuseproof {

/// A buffer that needs an offset in an arena.
struct Allocation {
  /// From time `begin` up to but not including `end`, the bytes from `low` up to `high` are needed.
  struct Use {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t low = 0;
    int64_t high = 0;

    bool meets(const Use& other) const { return begin < other.end && other.begin < end; }
    bool operator==(const Use&) const = default;
  };

  int64_t bytes = 0;
  int64_t alignment = 1;
  /// They are in order of time, and none is empty. Between them, others may use the bytes.
  std::vector<Use> uses = {};
  std::optional<int64_t> fixed_offset = {};

  /// Makes a buffer of which every byte is needed from step `first` to step `last`, both included.
  static Allocation whole(int64_t bytes, int64_t alignment, size_t first, size_t last);
  bool is_whole() const { return uses.size() == 1 && uses[0].low == 0 && uses[0].high == bytes; }
};

struct PlacedAllocation {
  const Allocation* allocation;
  int64_t offset;
};

/// Says how far the offset of `upper` must exceed that of `lower`, for it to lie above whenever both are in use.
/// Returns nothing if they are never in use together.
std::optional<int64_t> distance_to_lie_above(const Allocation& upper, const Allocation& lower);

/// Finds the lowest aligned offset, from `least` up, at which the allocation stays on one side of each of `others`. To
/// change sides between two uses would be sound, but MiniMalloc's validator rejects that.
int64_t lowest_free_offset(const Allocation& allocation, int64_t least, std::span<const PlacedAllocation> others);

/// The most bytes that are needed at once, each use rounded up to a multiple of `unit`.
int64_t peak_of(std::span<const Allocation> allocations, int64_t unit = 1);

/// Returns a number that divides every offset, so that every use can be rounded up to a multiple of it.
int64_t unit_of(std::span<const Allocation> allocations);

}  // namespace fuseproof
