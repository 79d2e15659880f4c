#include "cli/verify_capture.h"

#include <fmt/format.h>

#include "cli/capture_report.h"
#include "cli/effects_picture.h"
#include "cli/plan_picture.h"
#include "fuzz/cases/case_data.h"
#include "fuzz/check/prove.h"
#include "fuzz/outside/external_target.h"
#include "fuzz/system/files.h"
#include "oracle/import/capture.h"

namespace fuseproof::cli {
namespace {

namespace traces = checker::traces;

/// A plan is drawn if the witness is in one, or if there is no witness. The largest says most.
std::string picture_of(const ProvedCapture& proved, const std::string& title) {
  const traces::Objection* objection = proved.findings.most_telling();
  const std::string text = text_of(proved);
  if (objection != nullptr && objection->witness && objection->schedule == nullptr)
    return effects_picture_of(proved.capture, *objection, title, text);
  const plan::Plan empty;
  const plan::Plan* plan = &empty;
  for (const traces::Run& run : proved.capture.runs) {
    for (const traces::Schedule& schedule : run.schedules) {
      if (schedule.plan.values.size() > plan->values.size()) plan = &schedule.plan;
    }
  }
  if (objection != nullptr && objection->schedule != nullptr) plan = &objection->schedule->plan;
  return page_of(title, proved.findings.verdict(), text,
                 panels_of(*plan, objection != nullptr ? objection->witness : std::nullopt));
}

checker::Solver solver_for(const VerifyOptions& options) {
  return checker::Solver(fuzz::solver_options(fuzz::setup_of("", options.flags), options.dump_folder));
}

/// `difference` is how the results were seen to differ, if they were.
Verdict prove_and_report(const traces::Capture& capture, const std::string& difference, const std::string& title,
                         const VerifyOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  checker::Solver solver = solver_for(options);
  ProvedCapture proved{capture, traces::prove(capture, solver)};
  if (!difference.empty()) proved.findings.confirm(difference);
  if (!difference.empty() && proved.findings.verdict() == Verdict::Pass) {
    proved.findings.objections.push_back(
        {.obligation = "assumptions", .run = "", .reason = "one of them is false, since " + difference});
  }
  proved.tally = solver.tally();
  proved.queries = solver.queries();
  proved.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (options.json) print_as_json(proved);
  if (!options.json) fmt::print("{}", text_of(proved));
  if (!options.picture.empty()) fuzz::write_file(options.picture, picture_of(proved, title));
  return proved.findings.verdict();
}

}  // namespace

bool is_capture(std::string_view text) { return text.starts_with(fmt::format(R"({{"format":"{}")", kCaptureFormat)); }

Verdict verify_capture(const SourceFile& file, const VerifyOptions& options) {
  const traces::Capture capture = fuzz::read_verified_capture(file.text);
  return prove_and_report(capture, "", capture.title, options);
}

Verdict verify_on_target(const SourceFile& file, const VerifyOptions& options) {
  const Program program = fuzz::read_case(file.text, file.path);
  const fuzz::Setup setup = fuzz::setup_of(file.text, options.flags);
  fuzz::require_fitting_flags(setup);
  const std::vector<reference::Call> expected = reference::expected_results(program);
  checker::Solver unused;
  fuzz::Captured captured = fuzz::ExternalTarget(setup.target, options.limits, fuzz::Connection::Use::Proving)
                                .capture({program, expected, setup}, unused);
  for (traces::SourceLine& line : captured.capture.lines) {
    if (line.file == captured.file) line.file = file.path;
  }
  return prove_and_report(captured.capture, captured.difference, file.path, options);
}

}  // namespace fuseproof::cli
