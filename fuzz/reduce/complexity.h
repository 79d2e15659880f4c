#pragma once

#include <set>
#include <string>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

/// Measures how much of a program there is to read. The reducer takes only steps that lower it, so it always ends.
struct Complexity {
  int64_t statements = 0;  ///< This counts the statements that are compiled. A block counts as one more.
  int64_t plumbing = 0;    ///< This counts the caller's statements, and every parameter, operand and result.
  int64_t detail = 0;      ///< This weighs large numbers, rare dtypes and rare operators.

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Program& program);

/// The name of each statement of the graph and of the custom operators that it calls.
std::multiset<std::string> operators_of(const Program& program);

}  // namespace fuseproof::fuzz
