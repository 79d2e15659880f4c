// The commands that shrink, keep and replay failing cases.

#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/json_output.h"
#include "cli/text.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/cases/case_data.h"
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

Verdict reduce_command(const SourceFile& file, const ReduceOptions& options) {
  const fuzz::Setup setup = fuzz::setup_of(file.text, options.flags);
  require_other_file(options.output, file.path);
  if (setup.target.is_path()) require_other_file(options.output, setup.target.name);
  const Program program = fuzz::read_case(file.text, file.path);
  if (!options.output.empty()) fuzz::require_room_for_data(program, file.path, options.output);
  fuzz::Sandbox sandbox(options.limits);
  const fuzz::Judge judge = [&](const std::string& text, const fuzz::Setup& under) {
    return sandbox.judge(text, under, file.path);
  };
  const fuzz::Judgement first = judge(file.text, setup);
  if (first.verdict == Verdict::Error) bad_input(first.loc, "{}", first.reason);
  if (first.verdict == Verdict::Unknown) unsupported(first.loc, "there is no failure to keep: {}", first.reason);
  if (first.verdict == Verdict::Pass)
    bad_input({}, "it passes, so there is no failure to keep; give the flags with which `check` fails");

  const int64_t before = fuzz::unreduced(file.text, setup, first.alarms).operators;
  const auto [failure, checks, ran_out_of_time] = fuzz::reduce(file.text, setup, first.alarms, judge, options.time);
  // The explanation goes last, so that the alarms' lines stay true.
  const std::string text = failure.text + indented(explain(failure), "# ");
  if (options.json) {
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
  if (!options.output.empty()) {
    fuzz::write_case(fuzz::moved_case(text, file.path, options.output));
  } else if (const auto names = fuzz::data_files_of(fuzz::read_program(text)); !names.empty()) {
    fmt::print(stderr, "It loads from {}, so save it in the folder of {}. With -o it gets its own file of data.\n",
               fmt::join(names, " and "), file.path);
  }
  return Verdict::Pass;
}

Verdict replay_command(const ReplayOptions& options) {
  const fuzz::Clock::time_point start = fuzz::Clock::now();
  const std::vector<std::filesystem::path> files = fuzz::find_cases(options.paths);
  const fuzz::Setup setup = options.flags.applied_to({});
  if (setup.target.is_path()) require_other_file(options.junit, setup.target.name);
  for (const std::filesystem::path& file : files) require_other_file(options.junit, file);
  // `--junit *.fuse` gives the flag the first case.
  if (options.junit.extension() == ".fuse") bad_input({}, "--junit writes XML, so its file cannot end in .fuse");
  const std::vector<fuzz::Replayed> results =
      fuzz::replay(files, {options.flags, options.jobs.value_or(fuzz::default_jobs(setup.target)), options.limits,
                           runtime::default_cache_folder()});
  const double seconds = fuzz::Seconds(fuzz::Clock::now() - start).count();

  if (options.json) {
    print_json(replay_as_json(results, seconds));
  } else {
    print_replay(results, seconds);
  }
  if (!options.junit.empty()) {
    fuzz::make_folder(options.junit.parent_path());
    fuzz::write_file(options.junit, fuzz::junit_xml(results));
  }

  const auto count = [&](Status status) { return std::ranges::count(results, status, &fuzz::Replayed::status); };
  if (count(Status::Failed) > 0) return Verdict::Fail;
  if (count(Status::Invalid) > 0) return Verdict::Error;
  const int64_t most_skipped = options.allows_skipped ? std::ssize(results) - 1 : 0;
  return verdict_of(false, count(Status::Unknown) > 0 || count(Status::Skipped) > most_skipped);
}

Verdict add_command(const AddOptions& options) {
  const std::string file = fuzz::add_to_corpus(options);
  if (options.json) {
    print_json({{"file", file}});
  } else {
    fmt::print("{}\n", file);
  }
  // A case cannot carry these, so without them it is checked on something else than what it failed on.
  const std::filesystem::path& source = options.source;
  const std::filesystem::path folder = source.filename() == "case.fuse" ? source.parent_path() : source;
  if (!fuzz::is_finding(folder)) return Verdict::Pass;
  const fuzz::Setup setup = fuzz::load_finding(folder).failure.setup;
  if (setup.target.is_path() || setup.options.fault != Fault::None)
    fmt::print(stderr, "It was not run. To repeat its failure: fuseproof replay {}{}\n", fuzz::shell_quoted(file),
               to_flags(setup));
  return Verdict::Pass;
}

}  // namespace fuseproof::cli
