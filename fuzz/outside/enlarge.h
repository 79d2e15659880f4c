#pragma once

#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

struct Enlarged {
  std::string change;  ///< "the size 3 made 67"
  Program program;
  std::vector<reference::Call> expected;
};

/// Returns a few valid programs like this one, in which one size is longer than any vector. A loop that reads what it
/// writes is right while it fits in one vector, since that is read whole before any of it is written.
std::vector<Enlarged> enlargements_of(const Program& program, const std::vector<reference::Call>& expected);

}  // namespace fuseproof::fuzz
