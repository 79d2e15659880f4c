#pragma once

#include "compiler/plan/plan.h"
#include "fuzz/generate/choices.h"

namespace fuseproof::test {

/// A plan without kernels, as another compiler's planner might write it: several spaces and tiers with capacities,
/// values at entry, arguments and results, any affine index maps, and now and then a mistake in any of these.
plan::Plan external_plan(fuzz::Choices& choices);

}  // namespace fuseproof::test
