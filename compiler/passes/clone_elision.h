#pragma once

#include <functional>
#include <string>

#include "compiler/alias/alias_db.h"

namespace fuseproof {

/// A rule says why a `clone` of an exact value must stay, or returns nothing if its operand may replace its result.
using CloneRule = std::function<std::string(const Node& clone, const AliasDb& aliases)>;

/// Removes each clone that `is_concerned` picks and `objection` allows, and records the decisions under `pass`.
void elide_clones(TypedGraph& graph, Context& context, Pass pass, bool (*is_concerned)(const Storage& copy),
                  const CloneRule& objection);

}  // namespace fuseproof
