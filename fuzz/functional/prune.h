#pragma once

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz::functional {

/// A copy of a graph that writes nothing, without the statements, the results of branches and the carried values that
/// bear on no result and no `print`. Its names are unique.
Function pruned(const Function& graph);

}  // namespace fuseproof::fuzz::functional
