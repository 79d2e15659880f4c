#pragma once

#include <functional>

#include "oracle/checker/values/terms.h"
#include "oracle/reference/rearrange.h"

namespace fuseproof::checker::values {

/// Returns the element of an operand at a row-major position or, without an operand, the padding.
using PieceAt = std::function<TermId(std::optional<size_t>, const Index&)>;

/// Returns the element of a move's result at a row-major position, with a guard for each piece that it may lie in.
TermId moved_element(Terms& terms, const reference::Move& move, const Index& position, const PieceAt& piece_at);

}  // namespace fuseproof::checker::values
