// The commands that make their own programs.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cli/commands.h"
#include "cli/json_output.h"
#include "cli/summary_printer.h"
#include "fuzz/generate/generator.h"

namespace fuseproof::cli {
namespace {

constexpr int64_t kDefaultCases = 1000;
constexpr int64_t kDefaultBatch = 16;
constexpr int64_t kBatchOfModules = 32;
/// From this cost on, programs are chosen with care and many are compiled at once.
constexpr fuzz::Seconds kSlowCase{0.1};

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

void require_no_stray_options(const fuzz::TargetSpec& target) {
  if (!target.is_external() && !target.options.empty())
    bad_input({}, "--target-option is for an external compiler, and --target names none");
}

bool is_slow(const fuzz::Declaration& target) { return target.cost >= kSlowCase; }

fuzz::GeneratorSettings generator_for(const fuzz::Declaration& target, const GeneratorOptions& options) {
  const fuzz::Setup setup = options.flags.applied_to({});
  return {options.statements,
          options.focus.value_or(is_slow(target) ? fuzz::Focus::Mixed : fuzz::Focus::All),
          options.elements,
          target.capabilities,
          options.splice.empty() ? nullptr : fuzz::read_donors(options.splice),
          !setup.target.is_external() && setup.checks.prove && !options.statements && !options.elements};
}

Verdict report(fuzz::Summary summary, const fuzz::CampaignSettings& settings, std::optional<int64_t> max_unknown,
               bool json) {
  const std::vector<fuzz::Group> groups = fuzz::group_by_cause(summary.findings, settings.known, settings.limits);
  if (max_unknown && summary.totals.unknown_count() > *max_unknown)
    summary.gaps.push_back(fmt::format("more than {} cases are unknown", *max_unknown));
  json ? print_summary_as_json(summary, groups) : print_summary(summary, groups, settings.flags_for_gen());
  return verdict_of(!std::ranges::all_of(groups, &fuzz::Group::is_known), !summary.gaps.empty());
}

}  // namespace

Verdict gen_command(const SourceFile& bytes, const GeneratorOptions& options) {
  const bool is_from_bytes = !bytes.path.empty();
  const fuzz::TargetSpec target = options.flags.applied_to({}).target;
  require_no_stray_options(target);
  fuzz::Choices choices(options.seed);
  const fuzz::Case drawn = is_from_bytes
                               ? fuzz::generate(std::vector<uint8_t>(bytes.text.begin(), bytes.text.end()))
                               : fuzz::generate(choices, generator_for(fuzz::declaration_of(target, {}), options));
  const std::string flags =
      target.is_external() ? "" : to_flags(drawn.options) + (drawn.is_too_large_to_run ? " --no-run" : "");
  if (options.json) {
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
  return Verdict::Pass;
}

Verdict fuzz_command(const FuzzOptions& options) {
  fuzz::CampaignSettings settings = options.campaign;
  const fuzz::Setup& setup = settings.setup = options.flags.applied_to({});
  require_fitting_flags(setup);
  if (setup.target.backend() == fuzz::BackendKind::Ref && !setup.checks.prove)
    bad_input({}, "--target ref with --no-prove would only compare the reference with itself");
  require_no_stray_options(setup.target);

  const fuzz::Declaration target = fuzz::declaration_of(setup.target, settings.limits);
  settings.seed = options.seed;
  settings.generator = generator_for(target, options);
  // A target that takes no program is the user's to mend, and no finding.
  fuzz::Choices trial(options.seed);
  if (target.capabilities != fuzz::Capabilities::of_our_compiler())
    fuzz::generate(trial, {.target = target.capabilities});
  if (target.cost && !is_slow(target)) settings.reduces_lookalikes = true;
  const int64_t usual_batch = is_slow(target) ? kDefaultBatch : 1;
  settings.batch =
      options.batch.value_or(setup.target.backend() == fuzz::BackendKind::CudaHost ? kBatchOfModules : usual_batch);
  settings.drawn_settings = target.settings;
  for (const auto& [key, value] : setup.target.options) settings.drawn_settings.erase(key);
  settings.jobs = options.jobs.value_or(fuzz::default_jobs(setup.target));
  if (!settings.cases && !settings.time) settings.cases = kDefaultCases;
  settings.resumes = !settings.out.empty();
  if (settings.resumes) {
    settings.fingerprint = fuzz::fingerprint_of(setup.target, settings.limits);
  } else {
    settings.out = "findings";
  }

  stop_on_interrupt();
  ProgressLine line;
  fuzz::Summary summary = fuzz::run_campaign(settings, [&](const fuzz::Summary& so_far) {
    line.show(so_far);
    return interrupted == 0;
  });
  line.clear();
  if (summary.totals.checked == 0) summary.gaps.push_back(why_nothing_was_checked(summary.totals));
  return report(std::move(summary), settings, options.max_unknown, options.json);
}

Verdict merge_command(const MergeOptions& options) {
  return report(fuzz::merge_campaigns(options.folders, options.campaign), options.campaign, options.max_unknown,
                options.json);
}

Verdict faults_command(const FaultsOptions& options) {
  Json names = Json::array();
  for (const Named<Fault>& fault : kFaults) {
    names.push_back(fault.name);
    if (!options.json) fmt::print("{:<27}{}\n", fault.name, fault.meaning);
  }
  if (options.json) print_json(names);
  return Verdict::Pass;
}

}  // namespace fuseproof::cli
