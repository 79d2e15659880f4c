#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/checker/rewrites/contents.h"
#include "oracle/checker/rewrites/difference.h"

namespace fuseproof::checker {

/// The source and the compiled graph have the same byte at each point of the box.
struct Claim {
  Shape box;
  Ref source;
  Ref compiled;
  std::string subject;  ///< "result 0 (%y)"
  std::string path;     ///< " when the if on line 3 is taken"
};

/// Says how the first claim that does not hold fails. It answers "unsupported" if the boxes must be divided into too
/// many pieces, or if induction over a loop can neither prove nor refute a claim.
std::optional<Difference> first_false_claim(const Contents& contents, const std::vector<Claim>& claims);

}  // namespace fuseproof::checker
