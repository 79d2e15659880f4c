#pragma once

#include "compiler/plan/plan.h"

namespace fuseproof::plan {

/// A plan's items in text order, one tick each. A branch or a loop has a tick at its start and another at its end.
struct Mentions {
  struct Span {
    size_t first = 0;
    size_t last = 0;
  };

  /// From the first tick that defines or names a value to the last. The entry is tick 0, and the exit the last.
  IdVector<ValueId, std::optional<Span>> values;
  std::map<const Item*, Span> items;
  size_t exit = 0;
};

Mentions find_mentions(const Plan& plan);

}  // namespace fuseproof::plan
