#pragma once

#include "oracle/import/xla_values.h"

namespace fuseproof::xla {

/// The step of an instruction that reads `operands` and writes `results`. Only what lies exactly where a result goes
/// gets an index map: XLA compiles each kernel on the promise that its other buffers do not overlap.
plan::Step step_of(const Module& module, const Computation& computation, const Instruction& instruction,
                   const std::vector<const Leaves*>& operands, const Leaves& results, const Values& values);

}  // namespace fuseproof::xla
