#pragma once

#include <string>

#include "compiler/kernel/barriers.h"
#include "compiler/options.h"

namespace fuseproof {

/// Says on what terms a recipient buffer may reuse the bytes of a donor, whose life begins before its own.
enum class Sharing : uint8_t {
  /// It may lie anywhere on the donor: their outer intervals are apart, and no thread can lag from one into the other.
  Outer,
  /// It may lie at the donor's own address: each element is overwritten after its last use, by the thread that used it.
  Inner,
  AfterBarrier,  ///< It may lie anywhere on the donor, at the price of a barrier.
  Never,
};

struct Reuse {
  kernel::BufferRef donor;
  kernel::BufferRef recipient;
  Sharing sharing = Sharing::Never;
  std::string objection = {};  ///< This says why no freer kind of sharing is allowed.
};

bool overlap(const kernel::OnChipBuffer& a, const kernel::OnChipBuffer& b);

/// Gives each shared and local buffer its offset. Returns what was found for each pair of one kind.
std::vector<Reuse> place_buffers(KernelDraft& draft, const ScopeMap& map, const BarrierPlanner& barriers,
                                 const Options& options);

}  // namespace fuseproof
