// The commands that make their own programs.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/summary_printer.h"
#include "fuzz/campaign/fingerprint.h"
#include "fuzz/system/cores.h"
#include "fuzz/generate/generator.h"

namespace fuseproof::cli {
namespace {

constexpr int64_t kDefaultCases = 1000;
constexpr int64_t kDefaultBatch = 16;

volatile std::sig_atomic_t interrupted = 0;

/// The first Ctrl-C, or a scheduler's SIGTERM, ends the campaign with its summary. A second ends the process.
void stop_on_interrupt() {
  for (int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int received) {
      interrupted = 1;
      std::signal(received, SIG_DFL);
    });
  }
}

/// On a terminal it is one line that changes; in a log, a line every few seconds.
class ProgressLine {
 public:
  void show(const fuzz::Summary& summary) {
    constexpr double kSecondsBetweenLogLines = 5;
    if (is_terminal_) {
      fmt::print(stderr, "\r{}{}\x1b[K", counts_of(summary),
                 interrupted != 0 ? "; finishing (Ctrl-C again to quit)" : "");
    } else if (summary.seconds >= logged_at_ + kSecondsBetweenLogLines) {
      logged_at_ = summary.seconds;
      fmt::print(stderr, "{}\n", counts_of(summary));
    }
  }
  void clear() const {
    if (is_terminal_) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  double logged_at_ = 0;
};

std::string why_nothing_was_checked(const fuzz::Totals& totals) {
  if (totals.cases == 0) return "no case was checked: the campaign ended before its first, or its shard has none";
  return "no case was checked: each was refused, was unknown, had no element to compare or got no answer";
}

ExitStatus report(fuzz::Summary summary, const Request& request, const std::string& generator_flags = "") {
  const std::vector<fuzz::Group> groups =
      fuzz::group_by_cause(summary.findings, request.settings.known, request.settings.limits);
  if (request.max_unknown && summary.totals.unknown_count() > *request.max_unknown)
    summary.gaps.push_back(fmt::format("more than {} cases are unknown", *request.max_unknown));
  request.json ? print_summary_as_json(summary, groups) : print_summary(summary, groups, generator_flags);
  return status_of(!std::ranges::all_of(groups, &fuzz::Group::is_known), !summary.gaps.empty());
}

}  // namespace

ExitStatus gen_command(const Request& request) {
  const bool is_from_bytes = !request.path.empty();
  const std::vector<uint8_t> bytes(request.text.begin(), request.text.end());
  fuzz::Choices choices(request.settings.seed);
  const fuzz::Case drawn = is_from_bytes
                               ? fuzz::generate(bytes)
                               : fuzz::generate(choices, request.settings.statements,
                                                request.focus.value_or(fuzz::Focus::All), request.settings.elements);
  const std::string flags = to_flags(drawn.options);
  if (request.json) {
    print_json({{"program", drawn.text},
                {"flags", flags.empty() ? flags : flags.substr(1)},
                {"exact_data", drawn.exact_data},
                {"operators", drawn.statements},
                {"largest_tensor", drawn.largest_tensor}});
  } else if (is_from_bytes) {
    fmt::print("{}{}", drawn.text, fuzz::options_directive({drawn.options}));
  } else {
    fmt::print("{}{}", drawn.text, flags.empty() ? "" : fmt::format("# A campaign compiles this case with{}\n", flags));
  }
  return ExitStatus::Fine;
}

ExitStatus fuzz_command(const Request& request) {
  fuzz::CampaignSettings settings = request.settings;
  settings.setup = request.setup();
  const bool is_slow = settings.setup.outside.is_slow();
  settings.focus = request.focus.value_or(is_slow ? fuzz::Focus::Aliasing : fuzz::Focus::All);
  if (settings.setup.outside.is_torch() && !is_slow) settings.reduces_lookalikes = true;
  settings.batch = request.batch.value_or(is_slow ? kDefaultBatch : 1);
  if (!settings.cases && !settings.time) settings.cases = kDefaultCases;
  settings.resumes = !settings.out.empty();
  if (!settings.resumes) settings.out = "findings";
  settings.jobs = request.jobs.value_or(fuzz::default_jobs(settings.setup));
  if (!settings.setup.is_outside() && settings.setup.target == fuzz::BackendKind::Ref && !settings.setup.stages.prove)
    bad_input({}, "--target ref with --no-prove would only compare the reference with itself");
  if (!settings.setup.is_outside() && !settings.setup.outside.options.empty())
    bad_input({}, "--target-option is for an outside compiler, and --target names none");
  if (settings.resumes) settings.fingerprint = fuzz::fingerprint_of(settings.setup, settings.limits);

  stop_on_interrupt();
  ProgressLine line;
  fuzz::Summary summary = fuzz::run_campaign(settings, [&](const fuzz::Summary& so_far) {
    line.show(so_far);
    return interrupted == 0;
  });
  line.clear();
  if (summary.totals.checked == 0) summary.gaps.push_back(why_nothing_was_checked(summary.totals));
  return report(std::move(summary), request, settings.generator_flags());
}

ExitStatus merge_command(const Request& request) {
  return report(fuzz::merge_campaigns(request.folders, request.settings), request);
}

ExitStatus faults_command(const Request& request) {
  Json names = Json::array();
  for (const Named<Fault>& fault : kFaults) {
    names.push_back(fault.name);
    if (!request.json) fmt::print("{:<25}{}\n", fault.name, fault.meaning);
  }
  if (request.json) print_json(names);
  return ExitStatus::Fine;
}

}  // namespace fuseproof::cli
