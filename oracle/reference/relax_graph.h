#pragma once

// Two relaxations span several statements, so they are applied to the graph, as slack on the values that they touch.
//
//   late-scales        `x * s - max(x * s)`, with which a softmax starts, may be `(x - max(x)) * s`, and likewise for a
//                      quotient.
//   folded-constants   What follows from constants alone may be computed in f64, and rounded only at the end.

#include "compiler/ir/graph.h"
#include "oracle/reference/profile.h"

namespace fuseproof::reference {

/// The function must be primitive.
Function relaxed_graph(Function function, const Profile& profile);

}  // namespace fuseproof::reference
