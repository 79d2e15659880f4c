// Proves the plans of a run, and puts a witness in the terms of the compiler that made them.

#include <algorithm>

#include "oracle/checker/traces/prove.h"

namespace fuseproof::checker::traces {
namespace {

/// What a plan says of the value that a witness names.
struct Buffer {
  const plan::Value* first_version = nullptr;
  std::string defined_by = {};
};

std::map<std::string, Buffer> buffers_of(const plan::Plan& plan) {
  std::map<std::string, Buffer> buffers;
  for (const plan::Value& value : plan.values) buffers[value.name] = {&value};
  for_each_step(plan.body, [&](const plan::Step& step) {
    for (const plan::Access& write : step.writes) {
      Buffer& buffer = buffers[plan.values[write.value].name];
      buffer.defined_by = step.name;
      if (write.updates) buffer.first_version = buffers[plan.values[*write.updates].name].first_version;
    }
  });
  return buffers;
}

std::string guilty_pass(Hazard hazard, const StepNote& writer, bool is_one_buffer) {
  if (hazard != Hazard::Race && hazard != Hazard::Overwritten) return "lowering or scheduling";
  if (!is_one_buffer) return writer.placed_by;
  return writer.overlap_by.empty() ? "fusion" : writer.overlap_by;
}

void explain(const Schedule& schedule, Witness witness, Objection& objection) {
  std::map<std::string, StepNote> notes = schedule.notes;
  std::map<std::string, Buffer> buffers = buffers_of(schedule.plan);
  const Buffer writer = buffers[witness.writer];
  const Buffer victim = buffers[witness.victim];
  const StepNote& step = notes[witness.step];
  const StepNote& writing = notes[witness.writer.empty() ? witness.step : writer.defined_by];
  objection.lines = step.lines;
  objection.lines.insert(writing.lines.begin(), writing.lines.end());
  for (const auto& [buffer, lines] : step.readers) {
    if (victim.first_version == nullptr || buffer == victim.first_version->name)
      objection.lines.insert(lines.begin(), lines.end());
  }
  for (const plan::Value* value : {writer.first_version, victim.first_version}) {
    if (value != nullptr && std::ranges::count(objection.buffers, value->name) == 0)
      objection.buffers.push_back(value->name);
  }
  if (const plan::Value* value = victim.first_version; value != nullptr && witness.byte) {
    objection.element = (*witness.byte - value->offset) / size_of(value->type.dtype);
    witness.explanation += fmt::format("; that is element {} of {}", *objection.element, value->name);
  }
  if (!step.remark.empty()) witness.explanation = step.remark + ": " + witness.explanation;
  witness.pass = step.remark.empty()
                     ? guilty_pass(witness.hazard, writing, writer.first_version == victim.first_version)
                     : step.placed_by;
  objection.verdict = step.is_inexact || writing.is_inexact ? Verdict::Unknown : Verdict::Fail;
  objection.reason = "no data are known on which this hazard matters: " + witness.explanation;
  objection.witness = std::move(witness);
}

}  // namespace

void prove_memory(const Run& run, Solver& solver, Findings& findings) {
  for (const Schedule& schedule : run.schedules) {
    Report report = check_plan(schedule.plan, solver);
    if (report.verdict == Verdict::Pass) continue;
    Objection objection{.obligation = std::string(kMemory),
                        .run = schedule.name,
                        .reason = std::move(report.unknown_because),
                        .schedule = &schedule};
    if (report.witness) explain(schedule, std::move(*report.witness), objection);
    findings.is_cut_short |= report.verdict == Verdict::Fail;
    findings.objections.push_back(std::move(objection));
  }
}

}  // namespace fuseproof::checker::traces
