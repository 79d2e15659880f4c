#pragma once

#include <string>

#include "compiler/kernel/barriers.h"
#include "compiler/options.h"

namespace fuseproof {

/// On what terms a buffer may lie on one whose life begins before its own.
enum class Sharing : uint8_t {
  Outer,         ///< Anywhere on it: their outer intervals are apart, and no thread can lag into the other's time.
  Inner,         ///< At the same address: each element is written after its last use, by the thread that used it.
  AfterBarrier,  ///< Anywhere on it, at the price of a barrier.
  Never,
};

struct Reuse {
  kernel::BufferRef donor;
  kernel::BufferRef recipient;
  Sharing sharing = Sharing::Never;
  std::string objection = {};  ///< To anything freer.
};

bool overlap(const kernel::OnChipBuffer& a, const kernel::OnChipBuffer& b);

/// Gives each shared and local buffer its offset. Returns what was found for each pair of one kind.
std::vector<Reuse> place_buffers(KernelDraft& draft, const ScopeMap& map, const BarrierPlanner& barriers,
                                 const Options& options);

}  // namespace fuseproof
