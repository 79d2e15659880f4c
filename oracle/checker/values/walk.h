#pragma once

#include <functional>

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Visits each term under the roots, with the extent of the index that it helps to compute, or else with 0.
void for_each_term(const Terms& terms, const std::vector<TermId>& roots,
                   const std::function<void(const Term&, int64_t)>& visit);

/// Returns the atoms under the roots that are data.
std::set<AtomId> data_under(const Terms& terms, const std::vector<TermId>& roots);

/// Returns the sources whose elements go into indices, each with the least extent of those.
std::map<SourceId, int64_t> sources_of_indices(const Terms& terms, const std::vector<TermId>& roots);

}  // namespace fuseproof::checker::values
