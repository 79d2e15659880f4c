#pragma once

#include "compiler/ir/custom_op.h"

namespace fuseproof {

/// The body that a call runs: the callee's, with the call's numbers in place of the parameters.
Function body_of(const Node& call);

}  // namespace fuseproof
