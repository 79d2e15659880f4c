#include "fuzz/corpus/replay.h"

#include <algorithm>
#include <deque>

#include "fuzz/corpus/corpus.h"
#include "fuzz/reduce/reduce.h"

namespace fuseproof::fuzz {
namespace {

using Status = Replayed::Status;

std::string located(const std::filesystem::path& file, SourceLoc loc, std::string_view cause) {
  return loc.line == 0 ? std::string(cause) : fmt::format("{}:{}:{}: {}", file.string(), loc.line, loc.column, cause);
}

/// The target gave no answer that could be judged.
bool is_termination(const Alarm& alarm) {
  return alarm.oracle == Oracle::Crash || alarm.oracle == Oracle::Hang || alarm.oracle == Oracle::Memory ||
         alarm.oracle == Oracle::Protocol;
}

bool shows(const Alarm& alarm, const std::string& symptom) {
  return symptom == name_of(alarm.oracle) || symptom == symptom_of(alarm);
}

/// A plain `fail` stands for a wrong result or an unsafe plan.
bool is_plain_failure(const Alarm& alarm, const Expectation& mark, bool baseline_is_marked) {
  switch (alarm.oracle) {
    case Oracle::Checker:
    case Oracle::Simulator:
    case Oracle::Comparison: return true;
    // The case itself is at fault, and so on every target.
    case Oracle::Declaration: return mark.target.empty();
    case Oracle::Baseline: return baseline_is_marked && !mark.target.empty();
    case Oracle::Backend:
    case Oracle::Compiler:
    case Oracle::Crash:
    case Oracle::Hang:
    case Oracle::Memory:
    case Oracle::Protocol: break;
  }
  return false;
}

/// `recorded` is the cause that `add` noted at the top of the case, which says what a plain mark was made for.
bool fails_as_marked(const std::vector<Alarm>& alarms, const std::vector<Expectation>& marks,
                     const std::string& recorded, bool baseline_is_marked) {
  const auto is_marked = [&](const Alarm& alarm) {
    return std::ranges::any_of(marks, [&](const Expectation& mark) {
      if (!mark.symptom.empty()) return shows(alarm, mark.symptom);
      return is_plain_failure(alarm, mark, baseline_is_marked) || recorded.starts_with(symptom_of(alarm));
    });
  };
  return std::ranges::any_of(alarms, is_marked) &&
         std::ranges::none_of(alarms, [&](const Alarm& alarm) { return is_termination(alarm) && !is_marked(alarm); });
}

Status status_of(Verdict result, Verdict expected) {
  if (result == expected) return result == Verdict::Pass ? Status::Passed : Status::Expected;
  if (result == Verdict::Error) return Status::Invalid;
  return result == Verdict::Unknown ? Status::Unknown : Status::Failed;
}

/// One sandbox, and the case that it is checking.
class Lane {
 public:
  explicit Lane(const ReplaySettings& settings)
      : settings_(settings), sandbox_(settings.limits, settings.cache_folder) {}

  const Subprocess& process() const { return sandbox_.process(); }

  void start(Replayed& entry) {
    entry_ = &entry;
    started_at_ = Clock::now();
    guarded([&] {
      const std::string text = read_file(entry.file);
      const Directives directives = read_corpus_directives(text);
      const Setup setup = settings_.flags.applied_to(directives.flags.applied_to({}));
      marks_ = directives.expected_on(setup.target.short_name());
      entry.target = setup.target.short_name();
      recorded_cause_ = recorded_cause_of(text);
      // A baseline that is wrong is so for every variant of its target, itself included.
      const PackagedTarget* packaged = setup.target.packaged();
      baseline_is_marked_ =
          packaged != nullptr && std::ranges::any_of(directives.expectations, [&](const Expectation& mark) {
            return mark.verdict == Verdict::Fail && mark.target == packaged->baseline;
          });
      sandbox_.start(text, setup, entry.file);
    });
  }

  void poll() {
    guarded([&] {
      const std::optional<Judgement> judgement = sandbox_.poll();
      if (!judgement) return;
      std::string message = located(entry_->file, judgement->loc, judgement->reason);
      for (const Alarm& alarm : judgement->alarms)
        message += fmt::format("{}{}: {}", message.empty() ? "" : "\n", name_of(alarm.oracle), alarm.message);
      if (judgement->verdict == Verdict::Pass) entry_->elements = judgement->elements;
      const Verdict expected = marks_[0].verdict;
      Status status = status_of(judgement->verdict, expected);
      if (judgement->verdict == Verdict::Pass && expected != Verdict::Pass)
        message = fmt::format("it passes, but expects '{}'; if that is a fix, remove the mark", name_of(expected));
      if (status == Status::Expected && expected == Verdict::Fail &&
          !fails_as_marked(judgement->alarms, marks_, recorded_cause_, baseline_is_marked_)) {
        status = Status::Failed;
        message += fmt::format("\nthat is not the marked failure; to expect it, write 'fail with {}'",
                               name_of(judgement->alarms.back().oracle));
      }
      finish(status, std::move(message));
    });
  }

 private:
  /// One file that cannot be checked does not stop the others.
  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      finish(error.kind() == ErrorKind::Unsupported ? Status::Skipped : Status::Invalid,
             located(entry_->file, error.loc(), error.what()));
    }
  }

  void finish(Status status, std::string message) {
    entry_->status = status;
    entry_->message = std::move(message);
    entry_->seconds = Seconds(Clock::now() - started_at_).count();
  }

  const ReplaySettings& settings_;
  Sandbox sandbox_;
  Replayed* entry_ = nullptr;
  std::vector<Expectation> marks_;
  std::string recorded_cause_;
  bool baseline_is_marked_ = false;
  Clock::time_point started_at_;
};

}  // namespace

std::vector<Replayed> replay(const std::vector<std::filesystem::path>& files, const ReplaySettings& settings) {
  std::vector<Replayed> results;
  for (const std::filesystem::path& file : files) results.push_back({file});
  std::deque<Lane> lanes;
  std::vector<const Subprocess*> processes;
  for (int64_t job = 0; job < settings.jobs; ++job) processes.push_back(&lanes.emplace_back(settings).process());

  for (auto next = results.begin(); next != results.end() || std::ranges::any_of(processes, &Subprocess::is_busy);) {
    for (Lane& lane : lanes) {
      if (!lane.process().is_busy() && next != results.end()) lane.start(*next++);
    }
    Subprocess::wait_for_any(processes);
    for (Lane& lane : lanes) lane.poll();
  }
  return results;
}

}  // namespace fuseproof::fuzz
