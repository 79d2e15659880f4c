#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof {

/// Another compiler's plan in our terms.
struct ImportedPlan {
  plan::Plan plan;
  /// A broken rule of that format which a plan cannot express, such as a buffer's own alignment.
  std::optional<checker::Witness> objection = {};
};

inline checker::Report check_imported(const ImportedPlan& imported, checker::Solver& solver) {
  if (imported.objection) return {checker::Verdict::Unsafe, imported.objection, {}};
  return checker::check_plan(imported.plan, solver);
}

}  // namespace fuseproof
