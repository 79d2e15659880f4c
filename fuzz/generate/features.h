#pragma once

#include <set>
#include <string_view>

#include "compiler/ir/graph.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

/// What a program really has, whatever the generator meant to give it. A campaign's summary counts these.
std::set<std::string_view> features_of(const Program& program, const std::vector<reference::Call>& calls);

}  // namespace fuseproof::fuzz
