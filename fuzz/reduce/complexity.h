#pragma once

#include <set>
#include <string>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

/// How much there is to read. The reducer takes only steps that lower it, so it always ends.
struct Complexity {
  int64_t statements = 0;  ///< Those that are compiled. A block counts as one more.
  int64_t plumbing = 0;    ///< The caller's statements, and every parameter, operand and result.
  int64_t detail = 0;      ///< Large numbers, rare dtypes and rare operators.

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Program& program);

/// The name of each statement of the graph and of the custom operators that it calls.
std::multiset<std::string> operators_of(const Program& program);

}  // namespace fuseproof::fuzz
