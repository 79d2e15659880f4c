#pragma once

#include "oracle/checker/graph_facts.h"

namespace fuseproof::checker {

/// Refutes a step that does not read and write just what the graph says of its results.
void match_step(const plan::Plan& plan, const GraphFacts& facts, const plan::Step& step);

/// Does the same for a reduction in two steps. The first reads all that is reduced, and leaves partial results. The
/// second has the same kept axes, and reads each row's partial results and whatever else its own results need.
void match_steps(const plan::Plan& plan, const GraphFacts& facts, const plan::Step& first, const plan::Step& second);

}  // namespace fuseproof::checker
