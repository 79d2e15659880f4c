#pragma once

#include "compiler/pipeline.h"
#include "oracle/checker/checker.h"

namespace fuseproof::fuzz {

/// The whole chain, from the source graph to the addresses. Where a rewrite is wrong, the witness names the first pass
/// after which it is.
checker::Report prove_compilation(const Function& source, const Compilation& compilation, const Options& options,
                                  checker::Solver& solver);

}  // namespace fuseproof::fuzz
