#pragma once

#include "fuzz/system/child.h"
#include "fuzz/cases/setup.h"

namespace fuseproof::fuzz {

/// Changes when the target does, so that a campaign does not resume with another compiler. It is empty for a target
/// that is all in this program. The target is started to find out; one that cannot be is "unsupported".
std::string fingerprint_of(const Setup& setup, const Limits& limits);

}  // namespace fuseproof::fuzz
