#include "fuzz/outside/external_target.h"

#include <algorithm>

#include "fuzz/cases/case_file.h"
#include "fuzz/outside/plan_fit.h"
#include "oracle/checker/checker.h"

namespace fuseproof::fuzz {
namespace {

using protocol::Answer;
using protocol::Stage;

std::string gist_of_first_sentence(std::string_view message) { return gist_of(message.substr(0, message.find(". "))); }

class Trial {
 public:
  /// Without a solver, plans are not proved.
  Trial(const OutsideCase& given, size_t place, checker::Solver* solver)
      : program_(*given.program),
        place_(place),
        solver_(solver),
        message_(protocol::case_of(program_, given.spelling)),
        place_in_request_(given.batch.before.size()),
        strict_(reference::expected_results(program_)),
        expected_(reference::expectations_of(program_, strict_)) {
    for (const auto* side : {&given.batch.before, &given.batch.after}) {
      for (const auto& [text, spelling] : *side) companions_.push_back(protocol::case_of(read_program(text), spelling));
    }
  }

  const protocol::Case& message() const { return message_; }
  /// Among the cases that were given.
  size_t place() const { return place_; }

  /// What is sent for it alone: its message, among those of the companions that it came with.
  std::vector<const protocol::Case*> request() const {
    std::vector<const protocol::Case*> all;
    for (const protocol::Case& companion : companions_) all.push_back(&companion);
    all.insert(all.begin() + static_cast<ptrdiff_t>(place_in_request_), &message_);
    return all;
  }
  size_t place_in_request() const { return place_in_request_; }
  bool needs_company() const { return !companions_.empty() || !outcome.batch.empty(); }

  /// What a script holds the stage to.
  std::vector<reference::Call> final_bounds(const Stage& stage) {
    std::vector<reference::Call> calls;
    calls.reserve(expected_.size());
    for (reference::Expectation& call : expected_) calls.push_back(call.final_bounds(stage.profile));
    return calls;
  }

  /// The outcome of a case that is not worth running, if it is one.
  std::optional<Outcome> without_running(const Stage& stage) {
    for (size_t call = 0; call < strict_.size(); ++call) {
      if (const auto& claim = strict_[call].broken_declaration) return Outcome{{alarm_of_broken_claim(*claim)}};
      if (auto reason = expected_[call].undecided_course(stage.profile)) return Outcome{{}, std::move(reason)};
    }
    return std::nullopt;
  }

  Outcome judge(const Stage& stage, const Answer& answer, bool is_baseline) {
    Outcome found;
    if (answer.status == Answer::Status::Invalid && is_baseline) {
      found.alarms = {{Oracle::Baseline,
                       fmt::format("{} calls a valid program invalid: {}", stage.name, answer.message),
                       gist_of_first_sentence(answer.message), stage.name}};
    } else if (answer.status != Answer::Status::Ran) {
      found.refusal = gist_of_first_sentence(answer.message);
      found.unknown_because =
          fmt::format("{} refuses it: {}", stage.name.empty() ? "the target" : stage.name, answer.message);
    }
    for (size_t i = 0; solver_ != nullptr && i < answer.plans.size() && found.alarms.empty(); ++i)
      prove(answer.plans[i], strict_, found);
    for (size_t call = 0; call < answer.calls.size(); ++call)
      found.record(expected_[call].judge(answer.calls[call], stage.profile), call, expected_.size());
    for (Alarm& alarm : found.alarms) {
      alarm.pass = stage.name;
      if (is_baseline && alarm.oracle != Oracle::Checker) alarm.oracle = Oracle::Baseline;
    }
    return found;
  }

  Outcome outcome;

 private:
  void prove(const protocol::ReturnedPlan& returned, const std::vector<reference::Call>& calls, Outcome& found) {
    try {
      const checker::Report report = checker::check_plan(returned.plan, *solver_);
      if (!found.record(report)) return;
      for (size_t call = 0; call < calls.size(); ++call) {
        if (returned.call.value_or(call) != call) continue;
        const std::optional<std::string> misfit = misfit_of(returned.plan, message_.calls[call], calls[call]);
        if (!misfit) continue;
        found.alarms.push_back({Oracle::Protocol, fmt::format("its plan is not that of call {}: {}", call + 1, *misfit),
                                "plan of another call"});
        return;
      }
      found.plans += report.verdict == Verdict::Pass ? 1 : 0;
    } catch (const Error& error) {
      found.alarms.push_back({Oracle::Protocol, std::string("its plan is invalid: ") + error.what(), "invalid plan"});
    }
  }

  const Program& program_;
  size_t place_;
  checker::Solver* solver_;
  protocol::Case message_;
  std::vector<protocol::Case> companions_;
  size_t place_in_request_;
  std::vector<reference::Call> strict_;
  std::vector<reference::Expectation> expected_;
};

std::variant<std::string, Death> ask_for_script(Connection& connection, Trial& trial, bool is_of_baseline) {
  const protocol::Greeting& greeting = connection.greeting();
  const Stage& stage = is_of_baseline ? greeting.stages.front() : greeting.stages.back();
  const bool needs_reference = is_of_baseline || !greeting.has_baseline || greeting.stages.size() == 1;
  return connection.script(trial.message(), trial.final_bounds(stage),
                           needs_reference ? protocol::Yardstick::Reference : protocol::Yardstick::Baseline);
}

class Judge {
 public:
  explicit Judge(Connection& connection) : connection_(connection), stages_(connection.greeting().stages) {}

  void run(std::vector<Trial>& trials) {
    std::vector<Trial*> open;
    for (Trial& trial : trials) {
      std::optional<Outcome> outcome = trial.without_running(stages_.back());
      if (outcome) trial.outcome = std::move(*outcome);
      if (!outcome) open.push_back(&trial);
    }
    const std::vector<Trial*> ran = open;
    const size_t last = stages_.size() - 1;
    if (is_baseline(0) && last > 0) {
      at_stage(0, open);
      // One undecided result must not keep the others from being compared.
      std::erase_if(open, [](const Trial* trial) { return !trial->outcome.alarms.empty() || trial->outcome.refusal; });
    }
    at_stage(last, open);
    for (Trial* trial : open) {
      if (!trial->outcome.alarms.empty() && trial->outcome.batch.empty()) find_first_wrong_stage(*trial);
    }
    for (Trial* trial : ran) {
      // A script runs one case, and so would pass.
      if (!trial->outcome.alarms.empty() && !trial->needs_company()) add_script(*trial);
    }
  }

 private:
  bool is_baseline(size_t stage) const { return stage == 0 && connection_.greeting().has_baseline; }

  Outcome of_death(size_t stage, const Death& death) const {
    Alarm alarm = alarm_of(death);
    alarm.pass = stages_[stage].name;
    return {{alarm}};
  }

  Outcome alone(size_t stage, Trial& trial) {
    const auto reply = connection_.run(stages_[stage].name, trial.request());
    if (const auto* death = std::get_if<Death>(&reply)) return of_death(stage, *death);
    return trial.judge(stages_[stage], std::get<0>(reply)[trial.place_in_request()], is_baseline(stage));
  }

  void at_stage(size_t stage, const std::vector<Trial*>& trials) {
    if (trials.size() == 1) trials[0]->outcome = alone(stage, *trials[0]);
    if (trials.size() <= 1) return;
    std::vector<const protocol::Case*> messages;
    messages.reserve(trials.size());
    for (const Trial* trial : trials) messages.push_back(&trial->message());
    const auto reply = connection_.run(stages_[stage].name, messages);
    if (const auto* death = std::get_if<Death>(&reply)) {
      find_killer(stage, trials, *death);
      return;
    }
    for (size_t i = 0; i < trials.size(); ++i) {
      Outcome& outcome = trials[i]->outcome =
          trials[i]->judge(stages_[stage], std::get<0>(reply)[i], is_baseline(stage));
      if (outcome.alarms.empty()) continue;
      if (Outcome again = alone(stage, *trials[i]); !again.alarms.empty()) {
        outcome = std::move(again);
      } else {
        blame_batch(outcome, trials);
      }
    }
  }

  static void blame_batch(Outcome& outcome, const std::vector<Trial*>& trials) {
    for (const Trial* trial : trials) outcome.batch.push_back(trial->place());
    for (Alarm& alarm : outcome.alarms)
      alarm.message += fmt::format(" (in a batch of {} cases, and not when it was sent again alone)", trials.size());
  }

  void find_killer(size_t stage, const std::vector<Trial*>& trials, const Death& death) {
    for (Trial* trial : trials) trial->outcome = alone(stage, *trial);
    const Oracle oracle = alarm_of(death).oracle;
    const auto dies = [&](const Trial* trial) {
      return std::ranges::count(trial->outcome.alarms, oracle, &Alarm::oracle) > 0;
    };
    if (std::ranges::any_of(trials, dies)) return;
    // Behind another alarm of the same case it would be reduced away.
    const auto sound = std::ranges::find_if(trials, [](const Trial* trial) { return trial->outcome.alarms.empty(); });
    if (sound == trials.end()) {
      trials[0]->outcome.alarms.push_back(of_death(stage, death).alarms[0]);
    } else {
      blame_batch((*sound)->outcome = of_death(stage, death), trials);
    }
  }

  void find_first_wrong_stage(Trial& trial) {
    for (size_t stage = is_baseline(0) ? 1 : 0; stage + 1 < stages_.size(); ++stage) {
      // A stage with another symptom may have another bug.
      const std::vector<Alarm> earlier = alone(stage, trial).alarms;
      const Alarm& alarm = trial.outcome.alarms[0];
      if (earlier.empty() || earlier[0].oracle != alarm.oracle || earlier[0].kind != alarm.kind) continue;
      for (Alarm& each : trial.outcome.alarms) each.pass = stages_[stage].name;
      return;
    }
  }

  /// A worker that dies of writing the script has lost only the script.
  void add_script(Trial& trial) {
    const std::string& name = connection_.greeting().script_name;
    if (name.empty()) return;
    const bool is_of_baseline = connection_.greeting().has_baseline && trial.outcome.alarms[0].pass == stages_[0].name;
    auto reply = ask_for_script(connection_, trial, is_of_baseline);
    if (auto* text = std::get_if<std::string>(&reply)) trial.outcome.script = {name, std::move(*text)};
  }

  Connection& connection_;
  const std::vector<Stage>& stages_;
};

}  // namespace

std::vector<Outcome> judge_outside(Connection& connection, std::span<const OutsideCase> cases,
                                   checker::Solver* solver) {
  std::vector<Trial> trials;
  trials.reserve(cases.size());
  for (const OutsideCase& one : cases) trials.emplace_back(one, trials.size(), solver);
  Judge(connection).run(trials);
  std::vector<Outcome> outcomes;
  outcomes.reserve(trials.size());
  for (Trial& trial : trials) {
    trial.outcome.target = connection.greeting().description;
    outcomes.push_back(std::move(trial.outcome));
  }
  return outcomes;
}

std::string script_for(const OutsideSpec& spec, const OutsideCase& program) {
  Trial trial(program, 0, nullptr);
  Connection connection(spec, {}, Connection::Use::ScriptsOnly);
  auto reply = ask_for_script(connection, trial, false);
  if (const auto* death = std::get_if<Death>(&reply)) execution_error("cannot write the script: {}", death->message);
  return std::get<std::string>(std::move(reply));
}

}  // namespace fuseproof::fuzz
