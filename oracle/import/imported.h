#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof {

/// An external compiler's plan, in our plan format.
struct ImportedPlan {
  plan::Plan plan;
  /// This is set if the input breaks a rule that a plan cannot express, such as a buffer's own alignment.
  std::optional<checker::Witness> objection = {};
  /// This is set if a step may list more than it reads.
  checker::Confirm confirm = {};
};

checker::Report check_imported(const ImportedPlan& imported, checker::Solver& solver);

/// Checks a plan that is all that the user gave. If it claims nothing, that is a mistake and no proof.
checker::Report check_standalone(const ImportedPlan& imported, checker::Solver& solver);

}  // namespace fuseproof
