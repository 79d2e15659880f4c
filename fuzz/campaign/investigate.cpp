#include "fuzz/campaign/investigate.h"

namespace fuseproof::fuzz {
namespace {

Batch batch_round(const CampaignSettings& settings, uint64_t seed, const std::vector<uint64_t>& seeds) {
  Batch batch;
  std::vector<Companion>* side = &batch.before;
  for (uint64_t other : seeds) {
    if (other == seed) {
      side = &batch.after;
    } else {
      const auto [drawn, setup] = draw_case(settings, other);
      side->push_back({drawn.text, setup.spelling});
    }
  }
  return batch;
}

/// The campaign that has the same cases before this one, in one process.
std::string command_up_to(const CampaignSettings& settings, int64_t number) {
  const int64_t step = settings.batch * settings.shards;
  return fmt::format("fuseproof fuzz --seed {} --shard {}/{} --cases {} --batch {} --jobs 1 --no-reduce{}{}",
                     settings.seed, settings.shard, settings.shards, ((number / step) + 1) * step, settings.batch,
                     settings.generator_flags(), to_flags(settings.setup));
}

/// The directives go last, so that the alarms' lines stay true.
std::string with_directives(const std::string& program, const Setup& setup) {
  return program + options_directive(setup) + batch_directives(setup.batch);
}

/// A worker's screen answers several times as fast as its target. So a failure that shows there is reduced there, and
/// the target only has to fail on the outcome.
std::optional<Diagnosis> diagnosed_on_screen(const Triage& triage, const Failure& failure) {
  const Judge screen = [&](const std::string& text, Setup under) {
    under.screened = Screened::Only;
    return triage.judge(text, under);
  };
  if (!is_same_failure(failure.alarms, screen(failure.text, failure.setup).alarms)) return std::nullopt;
  Diagnosis diagnosis = Triage{screen, triage.reduce_time, triage.precedents, triage.known}.diagnose(failure);
  if (diagnosis.failure.text == failure.text) {
    diagnosis.failure.script = failure.script;
    diagnosis.failure.alarms = failure.alarms;
    return diagnosis;
  }
  Judgement confirmed = triage.judge(diagnosis.failure.text, diagnosis.failure.setup);
  if (!is_same_failure(diagnosis.failure.alarms, confirmed.alarms)) return std::nullopt;
  diagnosis.failure.alarms = std::move(confirmed.alarms);
  diagnosis.failure.script = std::move(confirmed.script);
  return diagnosis;
}

}  // namespace

DrawnCase draw_case(const CampaignSettings& settings, uint64_t seed) {
  Choices choices(seed);
  DrawnCase result{{}, settings.setup};
  try {
    result.drawn = generate(choices, settings.generator);
  } catch (const Error& error) {
    internal_error("the generator failed: {}", error.what());
  }
  constexpr int64_t kSpellings = 100;
  if (!settings.setup.target.is_external()) result.setup.options = result.drawn.options;
  if (settings.setup.target.is_external() && settings.setup.spelling == 0) result.setup.spelling = seed % kSpellings;
  if (result.drawn.is_too_large_to_run) result.setup.checks.run = false;
  // Only cases with equal settings can share a compilation, so most keep the defaults.
  for (int64_t chance = 15; !settings.drawn_settings.empty() && choices.percent(chance); chance = 30) {
    const auto [key, values] = choices.one_of(settings.drawn_settings);
    result.setup.target.options[key] = choices.one_of(values);
  }
  result.setup.options.fault = settings.setup.options.fault;
  return result;
}

Finding investigate(const CampaignSettings& settings, Sandbox& sandbox, const Inquiry& inquiry) {
  Finding finding = inquiry.finding;
  const auto [drawn, alone] = draw_case(settings, finding.seed);
  Setup setup = alone;
  setup.batch = batch_round(settings, finding.seed, inquiry.batch);
  finding.original = with_directives(drawn.text, setup);
  finding.failure = unreduced(finding.original, setup, finding.failure.alarms);
  finding.failure.script = inquiry.finding.failure.script;
  if (!finding.note.empty()) return finding;

  const Judge judge = [&](const std::string& text, const Setup& under) { return sandbox.judge(text, under); };
  // What seems to need its batch may only have been wrong that once.
  Judgement again = judge(with_directives(drawn.text, alone), alone);
  if (again.verdict == Verdict::Fail) {
    setup = alone;
  } else if (!setup.batch.empty()) {
    again = judge(finding.original, setup);
  }
  if (again.verdict != Verdict::Fail) {
    finding.note = fmt::format(
        "it did not happen again in another process, so it may depend on timing or on the earlier cases, which `{}` "
        "runs too",
        command_up_to(settings, finding.number));
    finding.failure.cause += kNotRepeated;
    return finding;
  }

  Failure repeated = unreduced(with_directives(drawn.text, setup), setup, std::move(again.alarms));
  repeated.script = std::move(again.script);
  const Triage triage{judge, settings.reduce_time, inquiry.precedents, settings.known};
  std::optional<Diagnosis> quick =
      settings.setup.target.is_external() ? diagnosed_on_screen(triage, repeated) : std::nullopt;
  Diagnosis diagnosis = quick ? std::move(*quick) : triage.diagnose(repeated);
  finding.failure = std::move(diagnosis.failure);
  finding.note = std::move(diagnosis.note);
  return finding;
}

}  // namespace fuseproof::fuzz
