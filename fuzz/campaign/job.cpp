#include "fuzz/campaign/job.h"

#include <iterator>
#include <sstream>

#include "fuzz/campaign/records.h"

namespace fuseproof::fuzz {
namespace {

constexpr auto kStopped = "it was not reduced, because the campaign was told to stop";

constexpr char kToCheck = 'c';
constexpr char kToPrepare = 'p';

/// Lives in a child process. A request is one of those letters, and the seeds of the cases that will be next. Checking
/// gives the report on the first.
class Tester {
 public:
  // No case comes twice, so a kernel cache would only fill the disk.
  explicit Tester(const CampaignSettings& settings) : settings_(settings), harness_({settings.limits}) {}

  std::string answer(const std::string& request) {
    std::istringstream words(request.substr(1));
    std::vector<uint64_t> seeds(std::istream_iterator<uint64_t>(words), {});
    if (request[0] == kToCheck) return encode(report_on(std::move(seeds)));
    drawn_.clear();
    harness_.prepare(submissions_of(seeds));
    return "";
  }

 private:
  CaseReport report_on(std::vector<uint64_t> seeds) {
    // Our own compiler runs in this process, where a crash must be that of one known case.
    if (!settings_.setup.target.is_external()) seeds.resize(1);
    if (!ahead_.contains(seeds[0])) check_together(seeds);
    return std::move(ahead_.extract(seeds[0]).mapped());
  }

  std::vector<Submission> submissions_of(const std::vector<uint64_t>& seeds) {
    std::vector<Submission> cases;
    for (uint64_t seed : seeds) {
      if (!drawn_.contains(seed)) drawn_.emplace(seed, draw_case(settings_, seed));
      DrawnCase& one = drawn_.at(seed);
      one.setup.screened = Screened::IfRight;
      cases.push_back({one.drawn.program, one.drawn.expected, one.setup});
    }
    return cases;
  }

  void check_together(const std::vector<uint64_t>& seeds) {
    const std::vector<Outcome> outcomes = harness_.check_together(submissions_of(seeds));
    for (size_t i = 0; i < seeds.size(); ++i) {
      const Outcome& outcome = outcomes[i];
      const auto [drawn, setup] = std::move(drawn_.extract(seeds[i]).mapped());
      CaseReport& report =
          ahead_[seeds[i]] = {totals_of(seeds[i], drawn, outcome, setup), outcome.alarms, outcome.script};
      for (size_t place : outcome.batch) report.batch.push_back(seeds[place]);
    }
  }

  const CampaignSettings& settings_;
  Harness harness_;
  std::map<uint64_t, DrawnCase> drawn_;  ///< A case is here from its preparation until its check.
  std::map<uint64_t, CaseReport> ahead_;
};

/// A reduction keeps to its own time, and its checks run in a sandbox. These limits only catch a generator that hangs
/// or grows.
Limits reducer_limits(const CampaignSettings& settings) {
  const Limits usual;
  return {2 * settings.reduce_time + 4 * settings.limits.time + usual.time,
          std::max(settings.limits.memory_mib, usual.memory_mib)};
}

}  // namespace

Job::Job(const CampaignSettings& settings, Precedents& precedents)
    : settings_(settings),
      precedents_(precedents),
      tester_([tester = std::make_shared<Tester>(settings)](const std::string& seeds) { return tester->answer(seeds); },
              settings.limits),
      reducer_([&settings, sandbox = std::make_shared<Sandbox>(settings.limits)](
                   const std::string& text) { return encode(investigate(settings, *sandbox, decode_inquiry(text))); },
               reducer_limits(settings)) {}

void Job::start(std::deque<int64_t> numbers) {
  numbers_ = std::move(numbers);
  is_preparing_ = numbers_.size() > 1 && !settings_.setup.target.is_external();
  check_next();
}

void Job::check_next() {
  std::string seeds(1, is_preparing_ ? kToPrepare : kToCheck);
  for (int64_t number : numbers_) seeds += fmt::format("{} ", case_seed(settings_.seed, number));
  tester_.send(seeds, {extra_time_for(settings_.setup.target, settings_.limits, numbers_.size()), 0});
}

Finding Job::bare_finding() const {
  Finding finding{numbers_[0], case_seed(settings_.seed, numbers_[0]), unreduced("", settings_.setup, report_.alarms)};
  finding.failure.script = report_.script;
  finding.note = note_;
  return finding;
}

void Job::ask_reducer(std::string note) {
  note_ = std::move(note);
  Inquiry inquiry{bare_finding(), report_.batch, precedents_.all()};
  for (Precedent& precedent : inquiry.precedents) precedent.takes_lookalikes &= !settings_.reduces_lookalikes;
  reducer_.send(encode(inquiry), {extra_time_for(settings_.setup.target, settings_.limits), 0});
}

CaseResult Job::finish(std::optional<Finding> finding) {
  if (finding) precedents_.learn(*finding);
  CaseResult result{numbers_[0], std::move(report_.totals), std::move(finding), is_unfinished_};
  numbers_.pop_front();
  if (!numbers_.empty() && !is_unfinished_) check_next();
  return result;
}

std::optional<CaseResult> Job::poll(Haste haste) { return is_reducing() ? poll_reducer(haste) : poll_tester(haste); }

std::optional<CaseResult> Job::poll_tester(Haste haste) {
  const std::optional<Subprocess::Reply> reply = tester_.poll();
  if (is_preparing_ && (reply || haste >= Haste::NoSlowReductions)) {
    // Whatever went wrong while the cases were prepared goes wrong again in the check of one of them.
    if (!reply) tester_.stop();
    is_preparing_ = false;
    check_next();
    return std::nullopt;
  }
  if (!reply) {
    if (haste < Haste::NoChecks || !tester_.is_busy()) return std::nullopt;
    tester_.stop();
    is_unfinished_ = true;
    report_ = {{}, {{Oracle::Hang, kStopped}}};
    for (size_t i = 0; settings_.setup.target.is_external() && i < numbers_.size(); ++i)
      report_.batch.push_back(case_seed(settings_.seed, numbers_[i]));
    ask_reducer(kStopped);
    return std::nullopt;
  }
  if (const auto* ending = std::get_if<Termination>(&*reply)) {
    report_ = {{}, {alarm_of(*ending)}};
    report_.totals.cases = 1;
  } else {
    report_ = decode_case_report(std::get<std::string>(*reply));
  }
  if (report_.alarms.empty()) return finish(std::nullopt);

  const bool is_slow = report_.alarms[0].oracle == Oracle::Hang;
  if (!settings_.reduces) {
    ask_reducer("it was not reduced");
  } else if (haste >= (is_slow ? Haste::NoSlowReductions : Haste::NoReductions)) {
    ask_reducer(kStopped);
  } else {
    // A GPU in exclusive mode serves one process at a time.
    if (settings_.setup.target.backend() == BackendKind::Cuda) tester_.stop();
    ask_reducer("");
  }
  return std::nullopt;
}

std::optional<CaseResult> Job::poll_reducer(Haste haste) {
  std::string trouble;
  try {
    const std::optional<Subprocess::Reply> reply = reducer_.poll();
    if (const auto* text = reply ? std::get_if<std::string>(&*reply) : nullptr) {
      // A fresh process for each failure would cost an external compiler more than most reductions.
      if (!settings_.setup.target.is_external()) reducer_.stop();
      return finish(decode_finding(*text));
    }
    if (reply) trouble = std::get<Termination>(*reply).message;
  } catch (const Error& error) {
    trouble = error.what();
  }
  const bool is_slow = report_.alarms[0].oracle == Oracle::Hang;
  const Haste enough = is_slow ? Haste::NoSlowReductions : Haste::NoReductions;
  if (trouble.empty() && haste < (note_.empty() ? enough : Haste::NoWaiting)) return std::nullopt;

  // Whatever became of its reduction, the failure is kept.
  reducer_.stop();
  if (note_.empty()) {
    ask_reducer(trouble.empty() ? kStopped : "it could not be reduced: " + trouble);
    return std::nullopt;
  }
  note_ = "the case could not be generated again: " + (trouble.empty() ? "the campaign was told to stop" : trouble);
  return finish(bare_finding());
}

}  // namespace fuseproof::fuzz
