#pragma once

#include <map>
#include <set>
#include <utility>

#include "compiler/ir/shape.h"

namespace fuseproof {

/// The free bytes of an arena that grows as it must.
class Holes {
 public:
  /// Takes the bytes from the smallest hole that is large enough, or else from the top of the arena.
  int64_t take(int64_t bytes) {
    const auto hole = by_size_.lower_bound({bytes, 0});
    if (hole == by_size_.end()) return std::exchange(top_, checked_add(top_, bytes));
    const auto [size, start] = *hole;
    remove(start);
    if (size > bytes) add(start + bytes, size - bytes);
    return start;
  }

  void give_back(int64_t start, int64_t bytes) {
    if (sizes_.contains(start + bytes)) bytes += remove(start + bytes);
    if (const auto above = sizes_.lower_bound(start); above != sizes_.begin()) {
      const auto [below, size] = *std::prev(above);
      if (below + size == start) bytes += remove(start = below);
    }
    if (start + bytes == top_) {
      top_ = start;
    } else {
      add(start, bytes);
    }
  }

 private:
  void add(int64_t start, int64_t bytes) {
    sizes_[start] = bytes;
    by_size_.emplace(bytes, start);
  }

  int64_t remove(int64_t start) {
    const int64_t bytes = sizes_.extract(start).mapped();
    by_size_.erase({bytes, start});
    return bytes;
  }

  std::map<int64_t, int64_t> sizes_;               ///< The key is the start of a hole.
  std::set<std::pair<int64_t, int64_t>> by_size_;  ///< Each pair is a hole's size and its start.
  int64_t top_ = 0;
};

}  // namespace fuseproof
