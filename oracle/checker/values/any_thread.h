#pragma once

#include "oracle/checker/values/goals.h"

namespace fuseproof::checker::values {

/// A store that was not shown to be right.
struct Doubt {
  const plan::Step* step = nullptr;
  const kernel::Transfer* store = nullptr;
  std::string reason;
};

/// Proves the steps for an arbitrary thread, in time that does not grow with the tensors. It returns nothing if all
/// that they store is what the goals ask for.
std::optional<Doubt> prove_any_thread(Terms& terms, Goals& goals);

}  // namespace fuseproof::checker::values
