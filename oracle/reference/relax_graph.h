#pragma once

// Three relaxations span several statements, so they are applied to the graph, as slack on the values that they touch.
//
//   late-scales        `x * s - max(x * s)`, with which a softmax starts, may be `(x - max(x)) * s`, and likewise for a
//                      quotient.
//   folded-constants   What follows from constants alone may be computed in f64, and rounded only at the end.
//   fused-biases       A tensor that is added to a matmul may be summed with its products.

#include "compiler/ir/numbers.h"
#include "oracle/reference/profile.h"

namespace fuseproof::reference {

/// The primitive form of the function, as the reference runs it under this profile.
Function relaxed_graph(const Function& source, const Passed& passed, const Profile& profile);

}  // namespace fuseproof::reference
