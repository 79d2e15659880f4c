#pragma once

#include "oracle/checker/values/facts.h"
#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Returns each constant that the term may come to under the facts. It returns none at all if the term depends on data
/// or on a variable, or has a function whose last bit differs between machines.
std::vector<TermId> constants_of(Terms& terms, Facts& facts, FactsId known, TermId term);

}  // namespace fuseproof::checker::values
