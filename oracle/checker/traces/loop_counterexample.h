#pragma once

#include "oracle/checker/checker.h"
#include "oracle/checker/traces/loop_claims.h"

namespace fuseproof::checker::traces {

struct WrongElement {
  Witness witness;
  int64_t element = 0;
};

/// Looks for data on which the two sides of a claim are far apart. Both are followed down to the arguments and the
/// results of libraries, so the data can occur. `subject` names the tensor that the claim is about.
std::optional<WrongElement> find_wrong_element(const Lowering& lowering, const LoopClaim& claim,
                                               const std::string& subject);

}  // namespace fuseproof::checker::traces
