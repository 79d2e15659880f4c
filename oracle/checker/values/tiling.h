#pragma once

#include <algorithm>

#include "oracle/checker/values/facts.h"
#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Some of the elements that code folds: one for each value of the variables at which the guards hold.
struct Contribution {
  struct Loop {
    AtomId variable{};
    Index count;  ///< It may depend on the variables outside the fold.
  };
  struct Guard {
    Range range;
    bool is_implied = false;  ///< It holds wherever those before it do.
  };

  std::vector<Loop> loops;
  std::vector<Guard> guards;
  Index element = {};  ///< This is the position along the reduced axes.

  /// Whether it is one element, whose position is a number.
  bool is_single() const {
    return loops.empty() && element.is_constant() && std::ranges::all_of(guards, &Guard::is_implied);
  }
};

/// Whether the contributions together take each position below `count` exactly once, and no other. With `may_repeat`,
/// a contribution that is given twice counts once.
bool tile(Terms& terms, Facts& facts, FactsId known, const std::vector<Contribution>& contributions, const Index& count,
          bool may_repeat);

}  // namespace fuseproof::checker::values
