// Sums a loop up without running its iterations. Its body runs once, with a carried term in each register that it
// changes. If the body only folds something into such a register, then the register holds a fold over the iterations:
//
//   r = 0                             as iteration t starts     add(0, fold u < t: x[u])
//   for t < n { r = add r, x[t] }     after the loop            add(0, fold t < n: x[t])

#pragma once

#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {

/// One register of a loop, or the two that hold a pair.
struct Carried {
  std::vector<TermId> placeholders;
  TermId initial{};
  TermId next{};  ///< The body makes this from the placeholders.
  TermId result{};
};

/// Sets each result. It returns the substitution that gives the placeholders their values as an iteration starts.
/// `marker` is free in the loop's placeholders, and in no other term.
Substitution close_loop(Terms& terms, AtomId variable, const Variables& marker, std::vector<Carried>& carried);

}  // namespace fuseproof::checker::values
