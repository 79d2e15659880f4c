#pragma once

#include <cstdint>
#include <functional>

namespace fuseproof::fuzz {

/// What a kernel built for the host sees of its thread. It has the same layout as `HostThread` in host_cuda.cuh.
struct ThreadState {
  unsigned thread;
  unsigned block;
  void (*barrier)();
  uint64_t (*shuffle)(uint64_t bits, int lane_mask);
};

/// Runs each thread of a grid as a fiber. Each warp runs as far as it can before the next one starts, which is the
/// order that a missing barrier is least likely to survive. Returns false if threads disagree about a barrier or
/// shuffle.
bool run_grid(unsigned blocks, unsigned threads, ThreadState& state, const std::function<void()>& kernel);

}  // namespace fuseproof::fuzz
