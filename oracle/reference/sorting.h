#pragma once

#include "oracle/reference/rows.h"

namespace fuseproof::reference {

/// One row of `sort`: the values as its first result, and their positions as its second. NaN is the largest. A position
/// is undecided if rounding could put another element there, or if a sort that is not stable could.
Row sorted(const RowPoint& p);

}  // namespace fuseproof::reference
