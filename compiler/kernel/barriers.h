#pragma once

#include <map>

#include "compiler/kernel/scope_map.h"

namespace fuseproof {

/// Finds where a kernel needs barriers, from the addresses at which its shared buffers lie.
///
/// Two accesses *conflict* if one is a store and different threads may touch one byte. Each conflict asks for a barrier
/// between the two in the text and, in a loop, for another on the way round its back edge:
///
///   for step {
///     tile[thread] = ...
///                              <- read after write
///     ... = tile[other]
///                              <- write after read: the next trip stores again
///   }
class BarrierPlanner {
 public:
  /// Each stands before its line, and has the conflict that needs it.
  struct Reason {
    const ChipAccess* earlier;
    const ChipAccess* later;
    bool is_across_trips;
  };
  using Barriers = std::map<Line, Reason>;

  /// Buffers may move between calls.
  BarrierPlanner(const kernel::Kernel& kernel, const ScopeMap& map);

  /// Enough to order every conflict, and none that could be left out.
  Barriers plan() const;

  /// Whether the two conflict if their buffers lie at these offsets.
  bool conflict(const ChipAccess& a, int64_t a_offset, const ChipAccess& b, int64_t b_offset) const;
  /// Whether these barriers order the two on every trip. `a` comes first in the text.
  static bool are_ordered(const ChipAccess& a, const ChipAccess& b, const Barriers& barriers);
  /// Whether barriers could, given that none may stand inside a split.
  static bool can_be_ordered(const ChipAccess& a, const ChipAccess& b);

 private:
  std::vector<Reason> conflicts() const;

  const kernel::Kernel& kernel_;
  /// For each access to shared memory, the thread that touches each element of its buffer.
  std::map<const ChipAccess*, std::vector<int16_t>> touchers_;
};

void insert_barriers(kernel::Kernel& kernel, const BarrierPlanner::Barriers& barriers);

}  // namespace fuseproof
