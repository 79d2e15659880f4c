#pragma once

#include "fuzz/generate/draft.h"

namespace fuseproof::fuzz {

/// Changes one thing about a statement: its operator, an operand, or another argument. A compiler that takes two
/// statements for equal, or one for an instance of a pattern, must have looked at each of them. The result may be
/// invalid, and may by chance be what it was.
void perturb(Draft& draft, Node& node);

/// A number that is easily taken for this one, such as the other zero or one that differs only in a late digit.
Argument near_number(Draft& draft, const Argument& number);

}  // namespace fuseproof::fuzz
