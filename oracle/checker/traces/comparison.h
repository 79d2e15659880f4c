// Compares what two executions leave in some tensors.
//
// Both sides are traced back to leaves, piece by piece. Two leaves *pair* if they are one function at the same
// positions, and their operands are then compared in turn. Any other two are a *mismatch*, and nothing under it is
// looked at. A mismatch may be excused as a rewrite of arithmetic, if it makes a computed term into a new one or only
// removes operators, and if no sensitive read leads to it and none lies in
// its *cone*: the leaves under it that the other side neither has nor pairs with.
//
//   x.mul_(2); y = (x @ w).add(b)       add(mm(mul(x), w), b)  against  addmm(b, mul(x), w)
//
// If the read of x is sensitive, `mm` is in the cone of that mismatch and has it, so no rewrite excuses it. Between two
// pure graphs the read is not sensitive, and "add became addmm" is assumed.

#pragma once

#include "oracle/checker/traces/execution.h"

namespace fuseproof::checker::traces {

/// The two views, one for each execution, have the same shape and element size.
struct Claim {
  std::string subject;
  View needed;
  View given;
};

struct Mismatch {
  std::string explanation;
  Lines lines;
  std::optional<int64_t> element;  ///< This element of the subject is wrong, if the mismatch is at its top.
  bool is_certain = false;         ///< Its form alone shows that the executions differ.
};

struct Comparison {
  std::vector<std::optional<Mismatch>> mismatches;  ///< For each claim, the first one that is not excused.
  std::map<std::string, Lines> rewrites;            ///< These excuse all the others.
};

Comparison compare(const Contents& contents, const Execution& needed, const Execution& given,
                   const std::vector<Claim>& claims, bool may_rewrite);

}  // namespace fuseproof::checker::traces
