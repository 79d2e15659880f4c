#pragma once

#include "oracle/import/buffer_assignment.h"
#include "oracle/import/hlo.h"
#include "oracle/import/imported.h"

namespace fuseproof::xla {

/// Thrown for a value that the buffer assignment leaves out, since that file is to blame and not the module.
struct MissingSlot : Error {
  using Error::Error;
};

/// The module's schedule as a memory plan. What is not understood is "unsupported", with the instruction named.
ImportedPlan plan_of(Module module, const BufferAssignment& assignment);

}  // namespace fuseproof::xla
