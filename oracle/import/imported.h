#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof {

/// Another compiler's plan in our terms.
struct ImportedPlan {
  plan::Plan plan;
  /// A broken rule of that format which a plan cannot express, such as a buffer's own alignment.
  std::optional<checker::Witness> objection = {};
  /// Set if a step may list more than it reads.
  checker::Confirm confirm = {};
};

checker::Report check_imported(const ImportedPlan& imported, checker::Solver& solver);

/// For a plan that is all that the user gave. If it claims nothing, that is a mistake and no proof.
checker::Report check_standalone(const ImportedPlan& imported, checker::Solver& solver);

}  // namespace fuseproof
