// The commands that shrink, keep and replay failing cases.

#include <algorithm>

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/corpus/junit.h"

namespace fuseproof::cli {
namespace {

using Status = fuzz::Replayed::Status;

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
}

Json replay_as_json(const std::vector<fuzz::Replayed>& results, double seconds) {
  Json json = {{"cases", results.size()}};
  for (const std::string_view name : fuzz::kReplayStatusNames)
    json[name] = std::ranges::count(results, name, [](const auto& result) { return name_of(result.status); });
  json["seconds"] = seconds;
  for (const auto& [file, status, message, taken] : results) {
    json["results"].push_back(
        {{"file", file.string()}, {"status", name_of(status)}, {"message", message}, {"seconds", taken}});
  }
  return json;
}

}  // namespace

ExitStatus reduce_command(const Request& request) {
  const fuzz::Setup setup = request.setup();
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
  if (files.empty()) bad_input({}, "there is no .fuse file under {}", request.folders[0].string());
  const std::vector<fuzz::Replayed> results = fuzz::replay(
      files, {request.flags, request.settings.jobs, request.settings.limits, runtime::default_cache_folder()});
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
  const bool ran_nothing = count(Status::Skipped) == std::ssize(results);
  return count(Status::Unknown) > 0 || ran_nothing ? ExitStatus::Unknown : ExitStatus::Fine;
}

ExitStatus add_command(const Request& request) {
  const std::string file = fuzz::add_to_corpus(request.addition);
  if (request.json) {
    print_json({{"file", file}});
  } else {
    fmt::print("{}\n", file);
  }
  return ExitStatus::Fine;
}

}  // namespace fuseproof::cli
