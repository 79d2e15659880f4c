#pragma once

#include "compiler/derived/expand.h"

namespace fuseproof::reference {

/// The function in primitive statements, expanded under the oracle's own type rules.
Function primitive_form(const Function& function, const Passed& passed, derived::Reader reader);

}  // namespace fuseproof::reference
