#pragma once

#include "compiler/memory/arena.h"

namespace fuseproof {

struct SearchResult {
  std::optional<std::vector<int64_t>> offsets;
  bool is_impossible = false;  ///< If this is false and there are no offsets, the search gave up.
};

/// Looks for offsets within `capacity`, and takes the work that it does from `effort`.
SearchResult search_packing(std::span<const Allocation> allocations, int64_t capacity, Effort& effort);

}  // namespace fuseproof
