#pragma once

#include "compiler/context.h"

namespace fuseproof {

/// Leaves one way to say each thing, so that the other passes need know only that.
///
/// Afterwards `copy_` and the in-place scatters are the only writes, and have no results. A pointwise write is the
/// functional operator and a `copy_`. `clone` is the only copy that keeps its dtype, and `cat` and `flip` are the only
/// moves. Every loop has an iteration, and an `if` or `for` names all of its results.
void normalise(TypedGraph& graph, Context& context);

}  // namespace fuseproof
