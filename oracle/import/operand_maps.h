#pragma once

#include "oracle/import/index_cursor.h"

namespace fuseproof::xla {

/// Moves a cursor from an instruction to one of its operands. It returns nothing if no element of that operand is
/// needed, and answers "unsupported" if the instruction's index map is unknown or not affine.
///
/// `starts` are those of a `dynamic-slice`, in the cursor's variables. One that is missing may be anything.
std::optional<Cursor> cursor_in_operand(Cursor cursor, const Computation& computation, const Instruction& instruction,
                                        size_t operand, const std::vector<std::optional<Affine>>& starts);

}  // namespace fuseproof::xla
