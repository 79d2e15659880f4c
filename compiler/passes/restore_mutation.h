#pragma once

#include "compiler/context.h"

namespace fuseproof {

/// Donates to a clone an operand that is dead afterwards. A functional scatter is a clone and a write, so this makes it
/// work in place. It goes by liveness: earlier readers are no obstacle, but a live view or a later iteration is.
///
/// Pointwise operators go in place after fusion, in `place_storages`. The graph is normalised.
void restore_mutation(TypedGraph& graph, Context& context);

}  // namespace fuseproof
