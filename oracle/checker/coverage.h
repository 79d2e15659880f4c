#pragma once

#include "oracle/checker/footprint.h"

namespace fuseproof::checker {

/// Returns true if it can be shown without a solver that `source` has every element of `target`. False proves nothing.
/// Both must be footprints in one buffer, with elements of one size.
bool plainly_covers(const Footprint& source, const Footprint& target);

/// Finds the address of an element of `target` that none of `sources` has. All must be footprints in one buffer.
std::optional<int64_t> find_uncovered(Proof& proof, const Footprint& target, const std::vector<Footprint>& sources,
                                      std::string_view where);

}  // namespace fuseproof::checker
