// The commands that shrink, keep and replay failing cases.

#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/system/cores.h"
#include "fuzz/corpus/junit.h"

namespace fuseproof::cli {
namespace {

using Status = fuzz::Replayed::Status;

void require_other_file(const std::filesystem::path& output, const std::filesystem::path& input) {
  if (is_same_file(input, output))
    bad_input({}, "{} is an input of this command, and would be overwritten; name another file", output.string());
}

int64_t elements_in(const std::vector<fuzz::Replayed>& results) {
  int64_t elements = 0;
  for (const fuzz::Replayed& result : results) elements += result.elements;
  return elements;
}

void print_replay(const std::vector<fuzz::Replayed>& results, double seconds) {
  for (const fuzz::Replayed& result : results) {
    if (result.status == Status::Passed || result.status == Status::Expected) continue;
    fmt::print("{}: {}\n{}", name_of(result.status), result.file.string(), indented(result.message, "  "));
  }
  std::string counts;
  for (const std::string_view name : fuzz::kReplayStatusNames) {
    const auto count = std::ranges::count(results, name, [](const auto& result) { return name_of(result.status); });
    if (count > 0)
      counts += fmt::format("{} {} {}", counts.empty() ? ":" : ",", count, name == "expected" ? "as marked" : name);
  }
  fmt::print("{} in {:.1f} s{}\n", counted(std::ssize(results), "case"), seconds, counts);

  std::set<std::string> targets;
  for (const fuzz::Replayed& result : results) {
    if (result.status == Status::Passed) targets.insert(result.target);
  }
  if (!targets.empty())
    fmt::print("the passes compared {} on {}\n", counted(elements_in(results), "element"), fmt::join(targets, ", "));
}

Json replay_as_json(const std::vector<fuzz::Replayed>& results, double seconds) {
  Json json = {{"cases", results.size()}};
  for (const std::string_view name : fuzz::kReplayStatusNames)
    json[name] = std::ranges::count(results, name, [](const auto& result) { return name_of(result.status); });
  json["elements"] = elements_in(results);
  json["seconds"] = seconds;
  for (const auto& [file, status, message, taken, target, elements] : results) {
    json["results"].push_back({{"file", file.string()},
                               {"status", name_of(status)},
                               {"message", message},
                               {"seconds", taken},
                               {"target", target},
                               {"elements", elements}});
  }
  return json;
}

}  // namespace

ExitStatus reduce_command(const Request& request) {
  const fuzz::Setup setup = request.setup();
  require_other_file(request.output, request.path);
  require_other_file(request.output, setup.outside.name);
  fuzz::Sandbox sandbox(request.settings.limits);
  const fuzz::Judge judge = [&](const std::string& text, const fuzz::Setup& under) {
    return sandbox.judge(text, under);
  };
  const fuzz::Judgement first = judge(request.text, setup);
  if (first.result == fuzz::Result::Error) bad_input(first.loc, "{}", first.reason);
  if (first.result == fuzz::Result::Unknown) unsupported(first.loc, "there is no failure to keep: {}", first.reason);
  if (first.result == fuzz::Result::Pass)
    bad_input({}, "it passes, so there is no failure to keep; give the flags with which `check` fails");

  const int64_t before = fuzz::unreduced(request.text, setup, first.alarms).operators;
  const auto [failure, checks, ran_out_of_time] =
      fuzz::reduce(request.text, setup, first.alarms, judge, request.settings.reduce_time);
  // The explanation goes last, so that the alarms' lines stay true.
  const std::string text = failure.text + indented(explain(failure), "# ");
  if (request.json) {
    print_json({{"program", failure.text},
                {"flags", to_flags(failure.setup).erase(0, 1)},
                {"alarms", alarms_as_json(failure.alarms)},
                {"cause", failure.cause},
                {"guilty_pass", failure.guilty_pass},
                {"cures", failure.cures},
                {"operators", failure.operators},
                {"operators_before", before},
                {"checks", checks},
                {"complete", !ran_out_of_time}});
  } else {
    fmt::print("{}", text);
    std::fflush(stdout);
    fmt::print(stderr, "From {} to {} in {}{}.\n", counted(before, "operator"), failure.operators,
               counted(checks, "check"), ran_out_of_time ? ", and then --reduce-time was up" : "");
  }
  if (!request.output.empty()) fuzz::write_file(request.output, text);
  return ExitStatus::Fine;
}

ExitStatus replay_command(const Request& request) {
  const fuzz::Clock::time_point start = fuzz::Clock::now();
  const std::vector<std::filesystem::path> files = fuzz::find_cases(request.folders);
  const fuzz::Setup setup = request.setup();
  require_other_file(request.output, setup.outside.name);
  for (const std::filesystem::path& file : files) require_other_file(request.output, file);
  // `--junit *.fuse` gives the flag the first case.
  if (request.output.extension() == ".fuse") bad_input({}, "--junit writes XML, so its file cannot end in .fuse");
  const std::vector<fuzz::Replayed> results =
      fuzz::replay(files, {request.flags, request.jobs.value_or(fuzz::default_jobs(setup)), request.settings.limits,
                           runtime::default_cache_folder()});
  const double seconds = fuzz::Seconds(fuzz::Clock::now() - start).count();

  if (request.json) {
    print_json(replay_as_json(results, seconds));
  } else {
    print_replay(results, seconds);
  }
  if (!request.output.empty()) {
    fuzz::make_folder(request.output.parent_path());
    fuzz::write_file(request.output, fuzz::junit_xml(results));
  }

  const auto count = [&](Status status) { return std::ranges::count(results, status, &fuzz::Replayed::status); };
  if (count(Status::Failed) > 0) return ExitStatus::Finding;
  if (count(Status::Invalid) > 0) return ExitStatus::BadInput;
  const int64_t most_skipped = request.allows_skipped ? std::ssize(results) - 1 : 0;
  return status_of(false, count(Status::Unknown) > 0 || count(Status::Skipped) > most_skipped);
}

ExitStatus add_command(const Request& request) {
  const std::string file = fuzz::add_to_corpus(request.addition);
  if (request.json) {
    print_json({{"file", file}});
  } else {
    fmt::print("{}\n", file);
  }
  // A case cannot carry these, so without them it is checked on something else than what it failed on.
  const std::filesystem::path& source = request.addition.source;
  const std::filesystem::path folder = source.filename() == "case.fuse" ? source.parent_path() : source;
  if (!fuzz::is_finding(folder)) return ExitStatus::Fine;
  const fuzz::Setup setup = fuzz::load_finding(folder).failure.setup;
  if (setup.outside.is_path() || setup.options.fault != Fault::None)
    fmt::print(stderr, "It was not run. To repeat its failure: fuseproof replay {}{}\n", fuzz::shell_quoted(file),
               to_flags(setup));
  return ExitStatus::Fine;
}

}  // namespace fuseproof::cli
