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
///                              <- write after read: the next iteration stores again
///   }
class BarrierPlanner {
 public:
  /// A barrier stands before a line, and its reason is the conflict that needs it.
  struct Reason {
    const OnChipAccess* earlier;
    const OnChipAccess* later;
    bool is_across_iterations;
  };
  using Barriers = std::map<Line, Reason>;

  /// Buffers may move between calls.
  BarrierPlanner(const kernel::Kernel& kernel, const ScopeMap& map);

  /// Returns enough barriers to order every conflict, and none that could be left out.
  Barriers plan() const;

  /// Whether the two conflict if their buffers lie at these offsets.
  bool conflict(const OnChipAccess& a, int64_t a_offset, const OnChipAccess& b, int64_t b_offset) const;
  /// Whether these barriers order the two on every iteration. `a` comes first in the text.
  static bool are_ordered(const OnChipAccess& a, const OnChipAccess& b, const Barriers& barriers);
  /// Whether any barriers could order the two, given that none may stand inside a split.
  static bool can_be_ordered(const OnChipAccess& a, const OnChipAccess& b);

 private:
  std::vector<Reason> conflicts() const;

  const kernel::Kernel& kernel_;
  /// For each access to shared memory, the thread that touches each element of its buffer.
  std::map<const OnChipAccess*, std::vector<int16_t>> touchers_;
};

void insert_barriers(kernel::Kernel& kernel, const BarrierPlanner::Barriers& barriers);

}  // namespace fuseproof
