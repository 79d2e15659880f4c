#pragma once

#include "compiler/derived/expand.h"

namespace fuseproof::reference {

/// The function in primitive statements, expanded under the oracle's own type rules.
Function primitive_form(const Function& function, const Passed& passed, derived::Reader reader);

/// The same for the reference, with the type of every value.
derived::Expansion typed_primitive_form(const Function& function, const Passed& passed);

}  // namespace fuseproof::reference
