#pragma once

#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

/// Returns nothing if the data make the program an error, or leave a condition, an index or a divisor undecided.
std::optional<std::vector<reference::Call>> decided_results(const Program& program);

}  // namespace fuseproof::fuzz
