// A reduction is right if it folds each element of its axes exactly once, in a type that is wide enough, with nothing
// else but the neutral element. The order does not matter. So the code's term is taken apart, through its operations,
// loops, shuffles and guards, into *leaves*:
//
//   add(0, fold lane < 32: fold trip < 3: if 32 * trip + lane < 80 then exp(x[32 * trip + lane]) else 0)
//          `------------- loops -------'  `------- guard --------'      `------- leaf --------'
//
// For each leaf, an element of the graph's fold is guessed (guesses.h), and the leaf must match the graph's term for
// that element. Then the elements of all the leaves must tile the row (tiling.h).

#pragma once

#include "oracle/checker/values/match.h"

namespace fuseproof::checker::values {

/// What is wrong with a fold, as far as that can be told.
struct FoldFault {
  std::optional<TermId> stray = {};     ///< This is folded in, and is no element of the row.
  std::optional<TermId> missing = {};   ///< This element is left out.
  std::optional<TermId> repeated = {};  ///< This element is taken more than once.
};

/// Returns nothing if `got` matches the fold.
std::optional<FoldFault> match_fold(Matcher& matcher, TermId got, const Term& fold, FactsId known);

}  // namespace fuseproof::checker::values
