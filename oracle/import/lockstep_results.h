// A fusion with several results is one kernel. Each of its threads computes the same position of every result that has
// the largest shape, and feeds that position to the reductions. It loads all that it needs before it stores.
//
//   %s = subtract(%x, %y)        lies on %x, and needs x[i] for position i
//   %r = reduce(%s)              needs all of %x, but thread i loads only x[i] for it
//   ROOT tuple(%r, %s)
//
// So a result may lie on an operand if every result needs that operand only at the thread's own position. A kernel that
// transposes or concatenates gives its results different threads, and there no other result may need the operand.

#pragma once

#include "oracle/import/tracer.h"

namespace fuseproof::xla {

/// Whether a library runs the instruction, so that nothing is known of the order in which it reads and writes.
bool is_opaque(const Instruction& instruction);

/// Whether one thread computes the same position of both results.
bool share_threads(const Module& module, const Instruction& instruction, size_t leaf, size_t other);

/// Whether the result of that leaf is shown to be safe on the value that the operands at `positions` hold.
bool may_replace(const Module& module, const Computation& computation, const Instruction& instruction,
                 const std::set<size_t>& positions, size_t leaf);

}  // namespace fuseproof::xla
