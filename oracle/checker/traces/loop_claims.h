#pragma once

#include "oracle/checker/traces/loop_terms.h"

namespace fuseproof::checker::traces {

/// A loop and one of its claims, or else the load of a view and the tensor that it must hold.
struct LoopClaim {
  const Loop& loop;
  Loop::Claim claim = {};
  const TensorRef* result = nullptr;
};

/// The two sides of a claim, at an arbitrary point of the loop's axes.
struct Sides {
  std::vector<values::Index> point;
  values::TermId got{};
  values::TermId wanted{};      ///< For a scatter, both are folds of all the updates.
  values::Index position = {};  ///< This is the row-major position of the element, in the tensor that is written.
  /// The store is to that element only where these hold.
  std::vector<values::Range> conditions = {};
};

/// `store` is the loop's.
Sides sides_of(values::Terms& terms, const Lowering& lowering, const LoopClaim& claim, const LoopStore& store,
               GraphTerms& graph);

}  // namespace fuseproof::checker::traces
