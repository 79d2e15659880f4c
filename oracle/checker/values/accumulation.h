#pragma once

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Returns what `op` has folded into `base` to make `whole`, on whichever side of its guards a point lies. Where
/// that regroups the operands, the answer is a piece.
std::optional<TermId> folded_into(Terms& terms, TermId whole, TermId base, ScalarOp op);

}  // namespace fuseproof::checker::values
