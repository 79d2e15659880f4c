#include "fuzz/builtin/fibers.h"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace fuseproof::fuzz {
namespace {

constexpr size_t kWarpSize = 32;
constexpr size_t kStackBytes = size_t{128} * 1024;

enum class Status : uint8_t { Ready, AtShuffle, AtBarrier, Finished };

struct Thread {
  unsigned number = 0;
  Status status = Status::Ready;
  uint64_t offered = 0;
  uint64_t received = 0;
  size_t lane_mask = 0;
  boost::context::fiber fiber;
  boost::context::fiber scheduler;
};

/// The kernel calls back through plain function pointers, so they find their thread here.
thread_local Thread* running = nullptr;

void suspend(Status status) {
  Thread& thread = *running;
  thread.status = status;
  thread.scheduler = std::move(thread.scheduler).resume();
}

uint64_t shuffle(uint64_t bits, int lane_mask) {
  running->offered = bits;
  running->lane_mask = static_cast<size_t>(lane_mask);
  suspend(Status::AtShuffle);
  return running->received;
}

bool all_are(std::span<const Thread> threads, Status status) {
  return std::ranges::all_of(threads, [&](const Thread& thread) { return thread.status == status; });
}

void run_warp(std::span<Thread> warp, ThreadState& state) {
  while (true) {
    for (Thread& thread : warp) {
      running = &thread;
      state.thread = thread.number;
      thread.fiber = std::move(thread.fiber).resume();
    }
    if (warp.size() != kWarpSize || !all_are(warp, Status::AtShuffle)) return;
    for (size_t lane = 0; lane < kWarpSize; ++lane) warp[lane].received = warp[lane ^ warp[lane].lane_mask].offered;
  }
}

bool run_block(std::span<Thread> threads, ThreadState& state) {
  while (true) {
    for (size_t first = 0; first < threads.size(); first += kWarpSize) {
      run_warp(threads.subspan(first, std::min(kWarpSize, threads.size() - first)), state);
    }
    if (!all_are(threads, Status::AtBarrier)) return all_are(threads, Status::Finished);
  }
}

}  // namespace

bool run_grid(unsigned blocks, unsigned threads, ThreadState& state, const std::function<void()>& kernel) {
  const boost::context::pooled_fixedsize_stack stacks(kStackBytes);
  state.barrier = [] { suspend(Status::AtBarrier); };
  state.shuffle = shuffle;
  for (state.block = 0; state.block < blocks; ++state.block) {
    std::vector<Thread> block(threads);
    for (unsigned number = 0; number < threads; ++number) {
      Thread& thread = block[number];
      thread.number = number;
      thread.fiber = {std::allocator_arg, boost::context::pooled_fixedsize_stack(stacks),
                      [&](boost::context::fiber&& scheduler) {
                        thread.scheduler = std::move(scheduler);
                        kernel();
                        thread.status = Status::Finished;
                        return std::move(thread.scheduler);
                      }};
    }
    if (run_block(block, state)) continue;
    // The stuck threads must run out, since a fiber cannot be unwound through the kernel's frames.
    state.barrier = [] {};
    state.shuffle = [](uint64_t bits, int /*lane_mask*/) { return bits; };
    for (Thread& thread : block) {
      if (thread.status != Status::Finished) run_warp({&thread, 1}, state);
    }
    return false;
  }
  return true;
}

}  // namespace fuseproof::fuzz
