#include "oracle/sim/memory.h"

#include <algorithm>
#include <bit>

namespace fuseproof::sim {

void Clock::start_launch() {
  launch_start_ = ++now_;
  block_starts_.clear();
}

void Clock::start_block() {
  block_start_ = ++now_;
  block_starts_.push_back(now_);
}

size_t Clock::block_at(uint32_t tick) const {
  return static_cast<size_t>(std::ranges::upper_bound(block_starts_, tick) - block_starts_.begin()) - 1;
}

Memory::Memory(Bytes bytes, int64_t cell_bytes)
    : bytes_(std::move(bytes)),
      cell_shift_(std::countr_zero(static_cast<uint64_t>(cell_bytes))),
      cells_((bytes_.size() >> cell_shift_) + 1) {}

}  // namespace fuseproof::sim
