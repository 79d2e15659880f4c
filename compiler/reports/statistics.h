#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof {

struct Statistics {
  int64_t kernels = 0;
  int64_t arena_bytes = 0;  ///< This is the size of the arena in DRAM.
  int64_t l1_arena_bytes = 0;
  /// This adds up the distinct bytes that each kernel reads and those that it writes, over every iteration and the
  /// costlier arm of each branch. Indices that are data count as if they all differed.
  int64_t dram_bytes = 0;
  int64_t l1_bytes = 0;      ///< This is the same traffic for the fast tier.
  int64_t shared_bytes = 0;  ///< This is the most that any one kernel needs.
  int64_t local_bytes = 0;   ///< So is this, for the buffers in a thread's registers.
  double sector_use = 1;     ///< See sector_use.h.
};

/// The plan must be our own compiler's, in which each access has one row-major index.
Statistics statistics_of(const plan::Plan& plan);

}  // namespace fuseproof
