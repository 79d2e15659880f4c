#include "fuzz/campaign/job.h"

#include "fuzz/records.h"

namespace fuseproof::fuzz {
namespace {

struct DrawnCase {
  Case drawn;
  Setup setup;
};

DrawnCase draw_case(const CampaignSettings& settings, uint64_t seed) {
  Choices choices(seed);
  DrawnCase result{{}, settings.setup};
  try {
    result.drawn = generate(choices, settings.statements);
  } catch (const Error& error) {
    internal_error("the generator failed: {}", error.what());
  }
  result.setup.options = result.drawn.options;
  result.setup.options.fault = settings.setup.options.fault;
  return result;
}

CaseReport check_case(const CampaignSettings& settings, Harness& harness, uint64_t seed) {
  const auto [drawn, setup] = draw_case(settings, seed);
  const Outcome outcome = harness.check(drawn.program, drawn.expected, setup);
  return {totals_of(seed, drawn, outcome), outcome.alarms};
}

/// Gives a finding that has only its alarms its case, and reduces that.
Finding investigate(const CampaignSettings& settings, Finding finding) {
  const auto [drawn, setup] = draw_case(settings, finding.seed);
  // The options go last, so that the alarms' lines stay true.
  finding.original = drawn.text + options_directive(setup);
  finding.failure = unreduced(finding.original, setup, finding.failure.alarms);
  finding.note = "it was not reduced";
  if (!settings.reduces) return finding;

  Sandbox sandbox(settings.limits);
  const Judge judge = [&](const std::string& text, const Setup& under) { return sandbox.judge(text, under); };
  const Judgement again = judge(finding.original, setup);
  if (again.result != Result::Fail) {
    finding.note = "it did not happen again in a fresh process, so it may depend on timing or on earlier cases";
    finding.failure.cause += ", not repeated";
    return finding;
  }
  Reduction reduction = reduce(finding.original, setup, again.alarms, judge, settings.reduce_time);
  finding.failure = std::move(reduction.failure);
  finding.note = reduction.ran_out_of_time ? "its reduction ran out of time" : "";
  return finding;
}

/// A reduction keeps to its own time, and its checks run in a sandbox. These limits only catch a generator that hangs
/// or grows.
Limits reducer_limits(const CampaignSettings& settings) {
  const Limits usual;
  return {2 * settings.reduce_time + 4 * settings.limits.time + usual.time,
          std::max(settings.limits.memory_mib, usual.memory_mib)};
}

}  // namespace

// No case comes twice, so a kernel cache would only fill the disk.
Job::Job(const CampaignSettings& settings)
    : settings_(settings),
      checker_([&settings, harness = std::make_shared<Harness>()](
                   const std::string& seed) { return encode(check_case(settings, *harness, std::stoull(seed))); },
               settings.limits),
      reducer_([&settings](const std::string& bare) { return encode(investigate(settings, decode_finding(bare))); },
               reducer_limits(settings)) {}

void Job::start(int64_t number) {
  number_ = number;
  checker_.send(std::to_string(case_seed(settings_.seed, number)));
}

Finding Job::bare_finding() const {
  return {number_, case_seed(settings_.seed, number_), unreduced("", settings_.setup, report_.alarms)};
}

std::optional<CaseResult> Job::poll() {
  if (const std::optional<Worker::Reply> reply = checker_.poll()) {
    if (const auto* death = std::get_if<Death>(&*reply)) {
      report_ = {{}, {alarm_of(*death)}};
      report_.totals.cases = 1;
    } else {
      report_ = decode_case_report(std::get<std::string>(*reply));
    }
    if (report_.alarms.empty()) return CaseResult{number_, std::move(report_.totals)};
    reducer_.send(encode(bare_finding()));
  }

  const std::optional<Worker::Reply> reply = reducer_.poll();
  if (!reply) return std::nullopt;
  reducer_.stop();
  if (const auto* text = std::get_if<std::string>(&*reply))
    return CaseResult{number_, std::move(report_.totals), decode_finding(*text)};
  Finding finding = bare_finding();
  finding.note = "the case could not be generated again and reduced: " + std::get<Death>(*reply).message;
  return CaseResult{number_, std::move(report_.totals), std::move(finding)};
}

}  // namespace fuseproof::fuzz
