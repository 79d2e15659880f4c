#pragma once

// We cannot switch off the passes of an outside compiler, so its bugs are told apart by what their programs need.

#include <set>
#include <string>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

using Traits = std::set<std::string>;

/// What the program has, such as "write", "unfold" or "shared-inputs". Operators that one bug usually affects alike
/// share a word.
Traits traits_of(const Program& program);

/// Those that say something of a reduced program. Where it writes, plain arithmetic only serves to show the damage.
Traits telling_traits_of(const Program& program);

}  // namespace fuseproof::fuzz
