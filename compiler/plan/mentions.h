#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof::plan {

/// Says where a plan mentions each value. Its items are numbered in text order, one tick each, except that a branch or
/// a loop has a tick at its start and another at its end.
struct Mentions {
  struct Span {
    size_t first = 0;
    size_t last = 0;
  };

  /// Each span runs from the first tick that defines or names the value to the last. The entry is tick 0, and the exit
  /// is the last tick.
  IdVector<ValueId, std::optional<Span>> values;
  std::map<const Item*, Span> items;
  size_t exit = 0;
};

Mentions find_mentions(const Plan& plan);

}  // namespace fuseproof::plan
