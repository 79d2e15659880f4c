#pragma once

// A compiler optimises around a custom operator by its declaration alone. If the body breaks the declaration, a wrong
// result is the program's fault and not the compiler's, so the oracle checks the one against the other.

#include <optional>
#include <string>

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

/// Finds the first claim of a custom operator's declaration that its body breaks, on any branch, for these operands.
std::optional<std::string> broken_claim(const Node& call, const std::vector<Tensor>& operands);

}  // namespace fuseproof::reference
