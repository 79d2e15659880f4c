#pragma once

#include "compiler/context.h"

namespace fuseproof {

/// Adds a clone for each `--copy`, and resolves those and each `--pin` into `context.pins`.
void apply_overrides(TypedGraph& graph, Context& context);

}  // namespace fuseproof
