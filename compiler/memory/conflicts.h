#pragma once

#include "compiler/memory/arena.h"

namespace fuseproof {

/// A packing problem as the search sees it. Time is cut into *sections*: the moments just before a buffer is freed
/// that follow the start of another. Whatever is live at any other time is also live in one of these.
struct Conflicts {
  struct Piece {
    size_t begin = 0;  ///< Time is counted in sections.
    size_t end = 0;
    int64_t bytes = 0;  ///< This is rounded up to the unit.
  };

  /// A buffer that is live at the same time, and how far apart the two offsets must be.
  struct Neighbour {
    size_t buffer = 0;
    int64_t if_above = 0;
    int64_t if_below = 0;
    bool is_twin = false;  ///< The two can trade places wherever one lies right on the other.
  };

  struct Buffer {
    const Allocation* allocation = nullptr;
    size_t index = 0;  ///< This is its place among the allocations.
    size_t begin = 0;
    size_t end = 0;
    std::vector<Piece> pieces = {};
    std::vector<Neighbour> neighbours = {};
  };

  std::vector<Buffer> buffers;  ///< These need an offset, and are sorted by their first section.
  std::vector<PlacedAllocation> fixed;
  size_t sections = 0;
  int64_t unit = 1;
  /// No buffer is fixed or used in part. Otherwise some packings cannot be built from the bottom up.
  bool is_plain = true;
};

/// Returns nothing if the deadline passes first.
std::optional<Conflicts> find_conflicts(std::span<const Allocation> allocations, const Effort& effort);

}  // namespace fuseproof
