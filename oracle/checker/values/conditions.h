// Reads integer terms as indices, and conditions on them as ranges. Code that computes a mask from its thread's number
// then means the same as code that branches on it.

#pragma once

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Returns the index that an integer term equals, if the term reads no data and cannot wrap.
std::optional<Index> as_index(Terms& terms, TermId term);

/// A term that is `inside` within the range, and `outside` elsewhere.
struct Choice {
  Range range;
  TermId inside{};
  TermId outside{};
};

/// Takes a `Guarded`, a `Select` whose condition starts with a comparison of indices, or such a condition itself.
std::optional<Choice> as_choice(Terms& terms, TermId term);

}  // namespace fuseproof::checker::values
