#pragma once

#include <string>

#include "compiler/pipeline.h"

namespace fuseproof {

/// Lists, as `.fuse` comments, the alias sets of the optimised graph and every rewrite that was made or refused.
std::string explain(const Compilation& compilation);

}  // namespace fuseproof
