#pragma once

#include <set>

#include "oracle/import/hlo.h"

namespace fuseproof::xla {

/// Whether it is plain from the opcodes that the instruction needs every element of the operand at one of `positions`.
/// A library call is assumed to need them all, and so is a `gather`, whose indices may be anything in range.
bool is_read_in_full(const Module& module, const Computation& computation, const Instruction& instruction,
                     const std::set<size_t>& positions);

}  // namespace fuseproof::xla
