#pragma once

// A kernel as the checker sees it: its loads, stores, barriers and shuffles, each with the conditions under which it
// happens and the time at which it does. Trip counts are constants, so time is affine in the loop variables:
//
//   store A                   time 0            barriers passed 0
//   for t < 4 {
//     load A                  time 1 + 3 * t    barriers passed t
//     barrier
//     store B                 time 3 + 3 * t    barriers passed t + 1
//   }
//
// Two accesses of one block are ordered by a barrier exactly when they have passed different numbers of them.

#include "oracle/checker/footprint.h"

namespace fuseproof::checker {

struct Site {
  const kernel::Transfer* transfer = nullptr;
  /// The footprint's variables are the kernel's, and then one for the lane.
  Footprint footprint;
  Affine element;
  Affine time;
  Affine barriers_passed;
  std::vector<VarId> loops;  ///< These are the loops around the site, outermost first.

  kernel::BufferRef buffer() const { return transfer->buffer; }
  bool is_store() const { return transfer->is_store; }
};

/// A barrier or a shuffle.
struct SyncPoint {
  bool is_barrier = false;
  Footprint conditions;
  std::vector<VarId> loops;
};

struct Sites {
  std::vector<Site> accesses;
  std::vector<SyncPoint> sync_points;
  /// A barrier inside a split is not counted as ordering anything, so a race found then may not be real.
  bool has_uncounted_barrier = false;
};

Sites find_sites(const plan::Plan& plan, const plan::Step& step, const kernel::Kernel& kernel);

}  // namespace fuseproof::checker
