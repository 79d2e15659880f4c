#pragma once

#include "oracle/checker/footprint.h"

namespace fuseproof::checker {

/// True if it is plain, without a solver, that `source` has every element of `target`. Both are of one buffer.
bool plainly_covers(const Footprint& source, const Footprint& target);

/// The address of an element of `target` that none of `sources` has. All are of one buffer.
std::optional<int64_t> find_uncovered(Proof& proof, const Footprint& target, const std::vector<Footprint>& sources,
                                      std::string_view where);

}  // namespace fuseproof::checker
