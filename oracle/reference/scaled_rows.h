#pragma once

// Inductor computes `x * s - max(x * s)`, with which a softmax starts, as `(x - max(x)) * s`, and likewise for a
// quotient. That spans several statements, so unlike the other relaxations it is applied to the graph.

#include "compiler/ir/graph.h"
#include "oracle/reference/profile.h"

namespace fuseproof::reference {

/// If the profile allows `shifted-moments`, gives slack to each product or quotient whose maximum is taken. The
/// function must be primitive. There is no result if no statement lacks that slack.
std::optional<Function> with_slack_for_scaled_rows(const Function& function, const Profile& profile);

}  // namespace fuseproof::reference
