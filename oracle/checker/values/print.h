#pragma once

#include <functional>

#include "oracle/checker/values/match.h"

namespace fuseproof::checker::values {

using NameOf = std::function<std::string(SourceId)>;

/// Writes a term as a formula that fits a line. What lies too deep for that is left out as "...".
std::string to_string(Terms& terms, TermId term, const NameOf& name_of);

/// The place at which two terms that do not match part.
struct Parting {
  std::string remark;            ///< It is empty if the terms themselves show the place.
  std::vector<TermId> suspects;  ///< Data that stand out in these terms are likely to show the difference.
};

Parting find_parting(Terms& terms, TermId got, TermId wanted, const NameOf& name_of);

}  // namespace fuseproof::checker::values
