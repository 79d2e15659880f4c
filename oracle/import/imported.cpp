#include "oracle/import/imported.h"

namespace fuseproof {

using checker::Report;

Report check_imported(const ImportedPlan& imported, checker::Solver& solver) {
  Report report = checker::check_plan(imported.plan, solver, imported.confirm);
  // A collision names both values, so it says more than an objection does.
  const bool has_collision = report.witness && !report.witness->victim.empty();
  return imported.objection && !has_collision ? Report{Verdict::Fail, imported.objection, {}} : report;
}

Report check_standalone(const ImportedPlan& imported, checker::Solver& solver) {
  Report report = check_imported(imported, solver);
  if (report.verdict != Verdict::Pass || !checker::is_vacuous(imported.plan)) return report;
  return {Verdict::Unknown, std::nullopt, "there is nothing to prove: no byte is ever written, read or kept"};
}

}  // namespace fuseproof
