#pragma once

#include <chrono>

#include "compiler/memory/allocation.h"

namespace fuseproof {

/// Says when a search gives up. Work is counted in visits to a buffer, so unlike time it is the same on every machine.
struct Effort {
  int64_t work = 0;
  std::optional<std::chrono::steady_clock::time_point> deadline = {};

  bool is_late() const { return deadline && std::chrono::steady_clock::now() >= *deadline; }
  bool is_spent() const { return work <= 0 || is_late(); }
};

struct Packing {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  int64_t peak = 0;   ///< At most this many bytes are live at once.
  int64_t least = 0;  ///< It is known that no packing takes fewer bytes.
};

/// Places the largest buffer first, each as low as it fits. If that takes more than `capacity`, it searches for a
/// packing that does not, and failing that for the smallest that it can find. So a capacity of 0 asks for the tightest.
///
/// Buffers with a fixed offset are taken to be clear of each other.
Packing pack_arena(std::span<const Allocation> allocations, int64_t capacity, Effort effort);

}  // namespace fuseproof
