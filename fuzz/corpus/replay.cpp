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
bool is_death(const Alarm& alarm) {
  return alarm.oracle == Oracle::Crash || alarm.oracle == Oracle::Hang || alarm.oracle == Oracle::Memory ||
         alarm.oracle == Oracle::Protocol;
}

bool shows(const Alarm& alarm, const std::string& symptom) {
  return symptom == name_of(alarm.oracle) || symptom == symptom_of(alarm);
}

/// A plain `fail` stands for a wrong result or an unsafe plan.
bool is_plain_failure(const Alarm& alarm, const Expectation& mark, bool eager_is_marked) {
  switch (alarm.oracle) {
    case Oracle::Checker:
    case Oracle::Simulator:
    case Oracle::Comparison: return true;
    // The case itself is at fault, and so on every target.
    case Oracle::Declaration: return mark.target.empty();
    // Eager PyTorch is the baseline of every PyTorch target, itself included.
    case Oracle::Baseline: return eager_is_marked && mark.target.starts_with("torch");
    default: return false;
  }
}

/// `recorded` is the cause that `add` noted at the top of the case, which says what a plain mark was made for.
bool fails_as_marked(const std::vector<Alarm>& alarms, const std::vector<Expectation>& marks,
                     const std::string& recorded, bool eager_is_marked) {
  const auto is_marked = [&](const Alarm& alarm) {
    return std::ranges::any_of(marks, [&](const Expectation& mark) {
      if (!mark.symptom.empty()) return shows(alarm, mark.symptom);
      return is_plain_failure(alarm, mark, eager_is_marked) || recorded.starts_with(symptom_of(alarm));
    });
  };
  return std::ranges::any_of(alarms, is_marked) &&
         std::ranges::none_of(alarms, [&](const Alarm& alarm) { return is_death(alarm) && !is_marked(alarm); });
}

Status status_of(Result result, Result expected) {
  if (result == expected) return result == Result::Pass ? Status::Passed : Status::Expected;
  if (result == Result::Error) return Status::Invalid;
  return result == Result::Unknown ? Status::Unknown : Status::Failed;
}

/// One sandbox, and the case that it is checking.
class Lane {
 public:
  explicit Lane(const ReplaySettings& settings)
      : settings_(settings), sandbox_(settings.limits, settings.cache_folder) {}

  const Worker& worker() const { return sandbox_.worker(); }

  void start(Replayed& entry) {
    entry_ = &entry;
    started_at_ = Clock::now();
    guarded([&] {
      const std::string text = read_case(entry.file);
      const Directives directives = read_corpus_directives(text);
      const Setup setup = with_flags({}, directives.flags + settings_.flags);
      marks_ = directives.expected_on(setup.target_name());
      entry.target = setup.target_name();
      recorded_cause_ = recorded_cause_of(text);
      eager_is_marked_ = std::ranges::any_of(directives.expectations, [](const Expectation& mark) {
        return mark.result == Result::Fail && mark.target == "torch:eager";
      });
      sandbox_.start(text, setup);
    });
  }

  void poll() {
    guarded([&] {
      const std::optional<Judgement> judgement = sandbox_.poll();
      if (!judgement) return;
      std::string message = located(entry_->file, judgement->loc, judgement->reason);
      for (const Alarm& alarm : judgement->alarms)
        message += fmt::format("{}{}: {}", message.empty() ? "" : "\n", name_of(alarm.oracle), alarm.message);
      if (judgement->result == Result::Pass) entry_->elements = judgement->elements;
      const Result expected = marks_[0].result;
      Status status = status_of(judgement->result, expected);
      if (judgement->result == Result::Pass && expected != Result::Pass)
        message = fmt::format("it passes, but expects '{}'; if that is a fix, remove the mark", name_of(expected));
      if (status == Status::Expected && expected == Result::Fail &&
          !fails_as_marked(judgement->alarms, marks_, recorded_cause_, eager_is_marked_)) {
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
  bool eager_is_marked_ = false;
  Clock::time_point started_at_;
};

}  // namespace

std::vector<Replayed> replay(const std::vector<std::filesystem::path>& files, const ReplaySettings& settings) {
  std::vector<Replayed> results;
  for (const std::filesystem::path& file : files) results.push_back({file});
  std::deque<Lane> lanes;
  std::vector<const Worker*> workers;
  for (int64_t job = 0; job < settings.jobs; ++job) workers.push_back(&lanes.emplace_back(settings).worker());

  for (auto next = results.begin(); next != results.end() || std::ranges::any_of(workers, &Worker::is_busy);) {
    for (Lane& lane : lanes) {
      if (!lane.worker().is_busy() && next != results.end()) lane.start(*next++);
    }
    Worker::wait_for_any(workers);
    for (Lane& lane : lanes) lane.poll();
  }
  return results;
}

}  // namespace fuseproof::fuzz
