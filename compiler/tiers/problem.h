#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/plan/tier.h"

namespace fuseproof {

/// The bytes that a block moves, as a function of which buffers are in DRAM.
struct Traffic {
  int64_t trip_count = 1;
  int64_t fixed = 0;  ///< Inputs, outputs and others whose tier is not a choice move this many bytes.
  std::map<size_t, int64_t> by_buffer = {};
  /// Each entry is a loop's body, or the arms of a branch, of which the costlier counts.
  std::vector<std::vector<Traffic>> nested = {};
};

/// All that a placement policy knows of a program. Ticks are numbered in an order in which they can run.
struct TierProblem {
  struct Tick {
    /// Ticks can trade places only within one stretch: a run of kernels with no control statement between.
    size_t stretch = 0;
    std::vector<size_t> after = {};  ///< The ticks of its stretch that must come first, ascending.
  };

  /// An intermediate value. It lives from whichever of its uses runs first until the one that runs last.
  struct Buffer {
    int64_t bytes = 0;              ///< A multiple of the alignment.
    std::vector<size_t> uses = {};  ///< They ascend, so the first one fills the buffer.
    std::optional<Tier> pin = {};
    int64_t saving = 0;  ///< Keeping it in L1 saves this traffic, over all iterations and arms.
  };

  std::vector<Tick> ticks;
  std::vector<Buffer> buffers;
  Traffic traffic;
  int64_t budget = 0;
};

using TickOrder = std::vector<size_t>;

/// What a policy would like: an order, and the buffers for L1, the most wanted first.
struct Wish {
  TickOrder order;
  std::vector<size_t> buffers = {};
};

struct TierChoice {
  TickOrder order;
  std::vector<std::optional<int64_t>> offsets;  ///< Only the buffers that are in L1 have one.
};

TickOrder given_order(const TierProblem& problem);

/// The first and the last place in the order at which each buffer is needed.
std::vector<std::pair<size_t, size_t>> lives_in(const TierProblem& problem, const TickOrder& order);

/// Admits the pinned buffers, and then each wished one for as long as the live bytes stay within the budget.
std::vector<size_t> admit(const TierProblem& problem, const Wish& wish);

/// Gives offsets to the buffers that are admitted, and drops any that fragmentation leaves no room for. Returns nothing
/// if the pinned ones do not fit.
std::optional<TierChoice> grant(const TierProblem& problem, const Wish& wish);

int64_t dram_bytes_of(const Traffic& traffic, const TierChoice& choice);

}  // namespace fuseproof
