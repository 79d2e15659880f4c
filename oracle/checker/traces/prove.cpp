#include "oracle/checker/traces/prove.h"

#include <algorithm>

#include "compiler/ir/error.h"

namespace fuseproof::checker::traces {
namespace {

void note_gaps(const std::vector<Gap>& gaps, const std::string& run, Findings& findings) {
  for (const Gap& gap : gaps) {
    for (std::string_view obligation : kObligations) {
      if (gap.obligation.empty() || gap.obligation == obligation)
        findings.objections.push_back({std::string(obligation), Verdict::Unknown, run, gap.lines, {}, gap.reason});
    }
  }
}

}  // namespace

Verdict Findings::verdict() const { return objections.empty() ? Verdict::Pass : most_telling()->verdict; }

Verdict Findings::verdict(std::string_view obligation) const {
  const auto has = [&](Verdict verdict) {
    return std::ranges::any_of(
        objections, [&](const Objection& each) { return each.obligation == obligation && each.verdict == verdict; });
  };
  return verdict_of(has(Verdict::Fail), has(Verdict::Unknown));
}

const Objection* Findings::most_telling() const {
  const auto found = std::ranges::max_element(objections, {}, [](const Objection& each) {
    return std::pair(each.verdict == Verdict::Fail, each.witness.has_value());
  });
  return found == objections.end() ? nullptr : &*found;
}

// The counterexample is of the whole program. Where another witness explains it already, it confirms nothing more.
void Findings::confirm(const std::string& counterexample) {
  if (verdict() == Verdict::Fail) return;
  for (Objection& objection : objections) {
    if (!objection.witness) continue;
    objection.verdict = Verdict::Fail;
    objection.witness->counterexample = counterexample;
    return;
  }
}

Findings prove(const Capture& capture, Solver& solver) {
  Findings findings;
  note_gaps(capture.gaps, "", findings);
  if (capture.runs.empty() && capture.gaps.empty()) note_gaps({{"", "no compiled graph ran", {}}}, "", findings);
  for (const Run& run : capture.runs) {
    note_gaps(run.gaps, run.name, findings);
    prove_results(run, solver, findings);
    try {
      prove_effects(run, findings);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      note_gaps({{std::string(kEffects), error.what(), {}}}, run.name, findings);
    }
    prove_memory(run, solver, findings);
    if (solver.options().values != ValueProof::None) prove_values(run, findings);
  }
  if (solver.options().values == ValueProof::None) findings.lowerings["every operator"];
  if (!capture.counterexample.empty()) findings.confirm(capture.counterexample);
  return findings;
}

}  // namespace fuseproof::checker::traces
