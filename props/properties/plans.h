#pragma once

// Plans that no correct compiler would make, for the checker to judge.

#include "compiler/plan/plan.h"
#include "fuzz/generate/choices.h"

namespace fuseproof::test {

/// Makes one mistake in the plan. It may leave it invalid, or safe all the same.
void damage(plan::Plan& plan, fuzz::Choices& choices);

/// Strided values of mixed widths in one arena, with branches, loops and updates, and no kernels.
plan::Plan random_plan(fuzz::Choices& choices);

}  // namespace fuseproof::test
