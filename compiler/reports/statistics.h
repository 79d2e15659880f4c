#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof {

struct Statistics {
  int64_t kernels = 0;
  int64_t arena_bytes = 0;  ///< In DRAM.
  int64_t l1_arena_bytes = 0;
  /// The distinct bytes that each kernel reads, plus those that it writes, over every iteration and the dearer of two
  /// branches. Indices that are data count as if they all differed.
  int64_t dram_bytes = 0;
  int64_t l1_bytes = 0;      ///< Likewise in the fast tier.
  int64_t shared_bytes = 0;  ///< Of the kernel that needs most.
  int64_t local_bytes = 0;   ///< Likewise, of the buffers in a thread's registers.
  double sector_use = 1;     ///< See sector_use.h.
};

/// For a plan of our own compiler, whose accesses each have one row-major index.
Statistics statistics_of(const plan::Plan& plan);

}  // namespace fuseproof
