// `check`, whose every verdict says what it rests on.

#include <fmt/ranges.h>

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "compiler/pipeline.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/cases/case_data.h"
#include "fuzz/check/expected.h"

namespace fuseproof::cli {
namespace {

/// A pin that cannot hold is the user's to mend. The harness would take it for the compiler's mistake.
void require_possible_overrides(const Program& program, const fuzz::Setup& setup) {
  if (setup.target.is_external() || !setup.options.has_overrides()) return;
  for (size_t call = 0; call < reference::call_count(program); ++call)
    compile(program.graph, reference::signature_of(program, call), setup.options);
}

std::vector<std::string_view> relaxations_of(const fuzz::Outcome& outcome) {
  std::vector<std::string_view> names;
  names.reserve(outcome.relaxations.size());
  for (const reference::Relaxation relaxation : outcome.relaxations) names.push_back(name_of(relaxation));
  return names;
}

void print_outcome_as_json(const fuzz::Outcome& outcome, const fuzz::Setup& setup) {
  const reference::Tally total = outcome.total();
  Json json = {{"verdict", name_of(outcome.verdict())},
               {"alarms", alarms_as_json(outcome.alarms)},
               {"graphs", outcome.graphs},
               {"plans", outcome.plans},
               {"calls", outcome.compared_calls},
               {"elements", total.elements},
               {"unwritten_elements", outcome.unwritten_elements},
               {"undecided_fraction", total.fraction()},
               {"bounds", outcome.samples > 0 ? "sampled" : "intervals"},
               {"resolution", outcome.resolution},
               {"relaxations", relaxations_of(outcome)}};
  if (outcome.unknown_because) json["reason"] = *outcome.unknown_because;
  if (setup.target.is_external()) {
    json["refused"] = outcome.refusal.has_value();
    json["target"] = outcome.target;
    if (outcome.proof) json["proof"] = name_of_proof(*outcome.proof);
    if (!outcome.alarms.empty() && !outcome.alarms[0].pass.empty()) json["first_wrong_stage"] = outcome.alarms[0].pass;
  }
  print_json(json);
}

void print_what_was_compared(const fuzz::Outcome& outcome) {
  const reference::Tally total = outcome.total();
  if (outcome.compared_calls == 0) {
    if (outcome.verdict() == Verdict::Pass) fmt::print("  nothing was run or compared\n");
    return;
  }
  if (total.elements + outcome.unwritten_elements == 0) return;
  fmt::print("  {} compared{}, {} of them undecided", counted(total.elements, "element"),
             outcome.samples > 0 ? " by sampled bounds" : "", total.undecided);
  if (outcome.unwritten_elements > 0) fmt::print("; {} more must stay as they were passed", outcome.unwritten_elements);
  fmt::print("\n");
  if (outcome.verdict() != Verdict::Pass) return;
  if (outcome.resolution == 0) {
    fmt::print("  resolution: exact\n");
  } else {
    fmt::print("  resolution: an error of {:.2g} of an element's size would have been seen\n", outcome.resolution);
  }
}

void print_outcome_as_text(const fuzz::Outcome& outcome, const fuzz::Setup& setup) {
  fmt::print("{}\n", name_of(outcome.verdict()));
  for (const fuzz::Alarm& alarm : outcome.alarms) fmt::print("  {}: {}\n", name_of(alarm.oracle), alarm.message);
  if (setup.target.is_external() && !outcome.alarms.empty() && !outcome.alarms[0].pass.empty())
    fmt::print("  first wrong stage: {}\n", outcome.alarms[0].pass);
  if (outcome.unknown_because) fmt::print("  {}\n", *outcome.unknown_because);
  if (setup.target.is_external() && outcome.graphs > 0)
    fmt::print("  {} proved to mean what the program does\n", counted(outcome.graphs, "graph"));
  if (outcome.plans > 0) fmt::print("  {} proved safe\n", counted(outcome.plans, "plan"));
  if (outcome.proof == Verdict::Pass) fmt::print("  the proof is safe; verify lists what it assumes\n");
  if (outcome.proof == Verdict::Unknown) fmt::print("  the proof is unknown: {}\n", outcome.unproved_because);
  print_what_was_compared(outcome);
  if (!outcome.relaxations.empty()) fmt::print("  relaxations needed: {}\n", fmt::join(relaxations_of(outcome), ", "));
  if (setup.target.is_external()) fmt::print("  target: {}\n", outcome.target);
}

}  // namespace

Verdict check_command(const SourceFile& file, const CheckOptions& options) {
  const Program program = fuzz::read_case(file.text, file.path);
  const fuzz::Setup setup = fuzz::setup_of(file.text, options.flags);
  require_possible_overrides(program, setup);
  fuzz::Harness harness({options.limits, runtime::default_cache_folder(), options.dump_folder});
  const fuzz::Outcome outcome = harness.check({program, fuzz::expected_under(setup, program), setup});
  (options.json ? print_outcome_as_json : print_outcome_as_text)(outcome, setup);
  return outcome.verdict();
}

}  // namespace fuseproof::cli
