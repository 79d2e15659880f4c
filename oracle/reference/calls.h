// The oracle enters calls by itself. If it used the compiler's inliner, a mistake there would be on both sides of the
// proof, and would be proved right.

#pragma once

#include "compiler/ir/graph.h"

namespace fuseproof::reference {

/// A copy of the function in which each call has given way to the statements that it runs. Its parameters keep their
/// places and its values their names, which need then no longer be unique.
Function with_calls_entered(const Function& function);

/// The body that one call runs, with the call's numbers filled in. The calls within it stay calls.
Function body_run_by(const Node& call);

}  // namespace fuseproof::reference
