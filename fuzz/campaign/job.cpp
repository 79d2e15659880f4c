#include "fuzz/campaign/job.h"

#include <fmt/ranges.h>

#include <iterator>
#include <sstream>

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
    result.drawn = generate(choices, settings.statements, settings.focus, settings.elements);
  } catch (const Error& error) {
    internal_error("the generator failed: {}", error.what());
  }
  constexpr int64_t kSpellings = 100;
  if (!settings.setup.is_outside()) result.setup.options = result.drawn.options;
  if (settings.setup.is_outside() && settings.setup.spelling == 0) result.setup.spelling = seed % kSpellings;
  result.setup.options.fault = settings.setup.options.fault;
  return result;
}

std::vector<uint64_t> seeds_in(const std::string& line) {
  std::istringstream words(line);
  return {std::istream_iterator<uint64_t>(words), {}};
}

/// Lives in a worker process. A request is the seed whose report is wanted, and then those that will be next.
class Checker {
 public:
  // No case comes twice, so a kernel cache would only fill the disk.
  explicit Checker(const CampaignSettings& settings) : settings_(settings), harness_({}, settings.limits) {}

  CaseReport report_on(const std::string& request) {
    const std::vector<uint64_t> seeds = seeds_in(request);
    if (settings_.setup.is_outside()) {
      if (!ahead_.contains(seeds[0])) check_together(seeds);
      return std::move(ahead_.extract(seeds[0]).mapped());
    }
    const auto [drawn, setup] = draw_case(settings_, seeds[0]);
    const Outcome outcome = harness_.check(drawn.program, drawn.expected, setup);
    return {totals_of(seeds[0], drawn, outcome), outcome.alarms};
  }

 private:
  void check_together(const std::vector<uint64_t>& seeds) {
    std::deque<DrawnCase> drawn;
    std::vector<OutsideCase> cases;
    for (uint64_t seed : seeds) {
      const DrawnCase& one = drawn.emplace_back(draw_case(settings_, seed));
      cases.push_back({&one.drawn.program, one.setup.spelling});
    }
    const std::vector<Outcome> outcomes = harness_.check_together(cases, settings_.setup);
    for (size_t i = 0; i < seeds.size(); ++i) {
      const Outcome& outcome = outcomes[i];
      ahead_[seeds[i]] = {totals_of(seeds[i], drawn[i].drawn, outcome), outcome.alarms,
                          outcome.alarms.empty() ? Traits{} : traits_of(*cases[i].program), outcome.script};
      for (size_t place : outcome.batch) ahead_[seeds[i]].batch.push_back(seeds[place]);
    }
  }

  const CampaignSettings& settings_;
  Harness harness_;
  std::map<uint64_t, CaseReport> ahead_;
};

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

/// Gives a finding that has only its alarms its case, and reduces that unless a note says why not. A request is a line
/// with the seeds of its batch, and then the finding.
Finding investigate(const CampaignSettings& settings, Sandbox& sandbox, const std::string& request) {
  const size_t line_end = request.find('\n');
  Finding finding = decode_finding(request.substr(line_end + 1));
  const auto [drawn, alone] = draw_case(settings, finding.seed);
  Setup setup = alone;
  setup.batch = batch_round(settings, finding.seed, seeds_in(request.substr(0, line_end)));
  // The directives go last, so that the alarms' lines stay true.
  const auto text_with = [&](const Setup& under) {
    return drawn.text + options_directive(under) + batch_directives(under.batch);
  };
  finding.original = text_with(setup);
  const Failure bare = std::exchange(finding.failure, unreduced(finding.original, setup, finding.failure.alarms));
  finding.failure.script = bare.script;
  if (setup.batch.empty()) finding.failure.cause = bare.cause;
  if (!finding.note.empty()) return finding;

  const Judge judge = [&](const std::string& text, const Setup& under) { return sandbox.judge(text, under); };
  // What seems to need its batch may only have been wrong that once.
  Judgement again = judge(text_with(alone), alone);
  if (again.result == Result::Fail) {
    setup = alone;
  } else if (!setup.batch.empty()) {
    again = judge(finding.original, setup);
  }
  if (again.result != Result::Fail) {
    finding.note = fmt::format(
        "it did not happen again in another process, so it may depend on timing or on the earlier cases, which `{}` "
        "runs too",
        command_up_to(settings, finding.number));
    finding.failure.cause += ", not repeated";
    return finding;
  }
  Reduction reduction = reduce(text_with(setup), setup, again.alarms, judge, settings.reduce_time);
  finding.failure = std::move(reduction.failure);
  if (finding.failure.script.name.empty()) finding.failure.script = again.script;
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

Job::Job(const CampaignSettings& settings, Triage& triage)
    : settings_(settings),
      triage_(triage),
      checker_([checker = std::make_shared<Checker>(settings)](
                   const std::string& seeds) { return encode(checker->report_on(seeds)); },
               settings.limits),
      reducer_([&settings, sandbox = std::make_shared<Sandbox>(settings.limits)](
                   const std::string& request) { return encode(investigate(settings, *sandbox, request)); },
               reducer_limits(settings)) {}

void Job::start(std::deque<int64_t> numbers) {
  numbers_ = std::move(numbers);
  check_next();
}

void Job::check_next() {
  std::string seeds;
  for (int64_t number : numbers_) seeds += fmt::format("{} ", case_seed(settings_.seed, number));
  checker_.send(seeds, extra_time_for(settings_.setup, settings_.limits, numbers_.size()));
}

Finding Job::bare_finding() const {
  Finding finding{numbers_[0], case_seed(settings_.seed, numbers_[0]), unreduced("", settings_.setup, report_.alarms)};
  finding.failure.script = report_.script;
  if (!settings_.reduces) finding.note = "it was not reduced";
  return finding;
}

CaseResult Job::finish(std::optional<Finding> finding) {
  if (finding) triage_.learn(*finding);
  CaseResult result{numbers_[0], std::move(report_.totals), std::move(finding)};
  numbers_.pop_front();
  if (!numbers_.empty()) check_next();
  return result;
}

std::optional<CaseResult> Job::poll() {
  if (const std::optional<Worker::Reply> reply = checker_.poll()) {
    if (const auto* death = std::get_if<Death>(&*reply)) {
      report_ = {{}, {alarm_of(*death)}};
      report_.totals.cases = 1;
    } else {
      report_ = decode_case_report(std::get<std::string>(*reply));
    }
    if (report_.alarms.empty()) return finish(std::nullopt);
    Finding bare = bare_finding();
    if (!settings_.reduces_lookalikes && report_.batch.empty()) triage_.file_if_familiar(bare, report_.traits);
    reducer_.send(fmt::format("{}\n{}", fmt::join(report_.batch, " "), encode(bare)),
                  extra_time_for(settings_.setup, settings_.limits));
  }

  const std::optional<Worker::Reply> reply = reducer_.poll();
  if (!reply) return std::nullopt;
  // A fresh process for each failure would cost an outside compiler more than most reductions.
  if (!settings_.setup.is_outside()) reducer_.stop();
  if (const auto* text = std::get_if<std::string>(&*reply)) return finish(decode_finding(*text));
  Finding finding = bare_finding();
  finding.note = "the case could not be generated again and reduced: " + std::get<Death>(*reply).message;
  return finish(std::move(finding));
}

}  // namespace fuseproof::fuzz
