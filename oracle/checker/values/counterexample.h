#pragma once

#include "oracle/checker/checker.h"
#include "oracle/checker/values/any_thread.h"

namespace fuseproof::checker::values {

/// Looks for data on which the doubted kernel stores a number that the graph does not allow, and makes them as plain as
/// it can. Only single blocks are run, so the kernel may be of any size.
std::optional<Witness> find_counterexample(Terms& terms, Goals& goals, const Doubt& doubt);

}  // namespace fuseproof::checker::values
