#include "fuzz/outside/external_target.h"

#include <algorithm>

#include "fuzz/outside/fingerprint.h"
#include "fuzz/outside/functional_case.h"
#include "fuzz/outside/screen.h"

namespace fuseproof::fuzz {
namespace {

using protocol::Stage;

class Judge {
 public:
  Judge(Connection& connection, checker::Solver& solver)
      : connection_(connection), solver_(solver), stages_(connection.handshake().stages) {}

  void run(std::vector<Trial>& trials) {
    std::vector<Trial*> open;
    for (Trial& trial : trials) {
      const protocol::Handshake& handshake = connection_.handshake();
      // What a worker takes is said of programs, and not of their functional forms.
      std::optional<Outcome> outcome =
          handshake.functional ? std::nullopt : outcome_unless_sent(trial.given(), handshake.declaration.capabilities);
      if (!outcome) outcome = trial.without_running(stages_.back());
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
    const std::optional<protocol::Screen>& screen = connection_.handshake().screen;
    if (screen && !open.empty() && open[0]->given().setup.checks.prove && !open[0]->has_companions()) {
      screen_and_confirm(*screen, open);
    } else {
      at_stage(last, open);
    }
    for (Trial* trial : open) {
      if (!trial->outcome.alarms.empty() && trial->outcome.batch.empty()) find_first_wrong_stage(*trial);
    }
    for (Trial* trial : ran) {
      // A script runs one case, and so would pass.
      if (!trial->outcome.alarms.empty() && !trial->needs_company() && trial->given().setup.screened != Screened::Only)
        add_script(*trial);
    }
  }

 private:
  bool is_baseline(size_t stage) const { return stage == 0 && connection_.handshake().has_baseline; }

  Outcome alone(size_t stage, Trial& trial) { return trial.run_alone(connection_, stages_[stage], is_baseline(stage)); }

  /// A screened case goes on to the target if it is suspect, or if its batch is one of the share that always does.
  void screen_and_confirm(const protocol::Screen& screen, const std::vector<Trial*>& trials) {
    const size_t last = stages_.size() - 1;
    const Screened screened = trials[0]->given().setup.screened;
    const bool is_the_target = screen.stage.name == stages_[last].name || screened == Screened::Only;
    const bool runs_all =
        screened == Screened::Never || std::hash<std::string>()(trials[0]->message().json) % screen.real_every == 0;
    const std::vector<Screening> screenings = screen_all(connection_, screen.stage, trials, solver_);
    std::vector<Trial*> unsuspected;
    for (size_t i = 0; i < trials.size(); ++i) {
      trials[i]->outcome = screenings[i].outcome;
      for (Alarm& alarm : trials[i]->outcome.alarms) alarm.pass = stages_[last].name;
      if (is_the_target) continue;
      if (screenings[i].is_suspect()) trials[i]->outcome = alone(last, *trials[i]);
      if (!screenings[i].is_suspect() && runs_all) unsuspected.push_back(trials[i]);
    }
    at_stage(last, unsuspected);
    for (size_t i = 0; i < trials.size(); ++i) {
      trials[i]->outcome.was_only_screened = !is_the_target && !runs_all && !screenings[i].is_suspect();
      add_proof(connection_, screen.stage, screenings[i], *trials[i], solver_);
    }
  }

  void at_stage(size_t stage, const std::vector<Trial*>& trials) {
    if (trials.size() == 1) trials[0]->outcome = alone(stage, *trials[0]);
    if (trials.size() <= 1) return;
    const auto reply = run_together(connection_, stages_[stage], trials);
    if (const auto* ending = std::get_if<Termination>(&reply)) {
      find_killer(stage, trials, *ending);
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

  void find_killer(size_t stage, const std::vector<Trial*>& trials, const Termination& ending) {
    for (Trial* trial : trials) trial->outcome = alone(stage, *trial);
    const Oracle oracle = alarm_of(ending).oracle;
    const auto dies = [&](const Trial* trial) {
      return std::ranges::count(trial->outcome.alarms, oracle, &Alarm::oracle) > 0;
    };
    if (std::ranges::any_of(trials, dies)) return;
    // Behind another alarm of the same case it would be reduced away.
    const auto sound = std::ranges::find_if(trials, [](const Trial* trial) { return trial->outcome.alarms.empty(); });
    if (sound == trials.end()) {
      trials[0]->outcome.alarms.push_back(outcome_of(ending, stages_[stage]).alarms[0]);
    } else {
      blame_batch((*sound)->outcome = outcome_of(ending, stages_[stage]), trials);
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

  /// A worker that refuses to write the script, or dies of it, has lost only the script.
  void add_script(Trial& trial) {
    const std::string& name = connection_.handshake().script_name;
    if (name.empty() || !trial.outcome.script.name.empty()) return;
    const bool is_of_baseline = connection_.handshake().has_baseline && trial.outcome.alarms[0].pass == stages_[0].name;
    try {
      auto reply = trial.ask_for_script(connection_, is_of_baseline);
      if (auto* text = std::get_if<std::string>(&reply)) trial.outcome.script = {name, std::move(*text)};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
    }
  }

  Connection& connection_;
  checker::Solver& solver_;
  const std::vector<Stage>& stages_;
};

std::vector<Outcome> check_as_given(Connection& connection, std::span<const Submission> cases,
                                    checker::Solver& solver) {
  std::vector<Trial> trials;
  trials.reserve(cases.size());
  for (const Submission& one : cases) trials.emplace_back(one, trials.size(), solver);
  Judge(connection, solver).run(trials);
  std::vector<Outcome> outcomes;
  outcomes.reserve(trials.size());
  for (Trial& trial : trials) outcomes.push_back(std::move(trial.outcome));
  return outcomes;
}

/// A form is for one call's shapes and sharing, so each call is compiled and judged alone.
Outcome check_in_functional_form(Connection& connection, const Submission& one, const std::set<Op>& whole,
                                 checker::Solver& solver) {
  const protocol::Handshake& handshake = connection.handshake();
  if (std::optional<Outcome> unsent = outcome_unless_sent(one, handshake.declaration.capabilities)) return *unsent;
  Outcome outcome;
  for (size_t call = 0; call < one.expected.size() && outcome.alarms.empty(); ++call) {
    std::optional<FunctionalCase> form;
    try {
      form.emplace(one, call, whole);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      add_call(outcome, {{}, error.what()}, call, one.expected.size());
      continue;
    }
    const Submission sent = form->submission();
    add_call(outcome, std::move(check_as_given(connection, {&sent, 1}, solver)[0]), call, one.expected.size());
  }
  return outcome;
}

}  // namespace

std::string ExternalTarget::fingerprint() const {
  return fmt::format("{}, code {:016x}", connection_.handshake().description,
                     digest_of_worker(connection_.spec(), connection_.process_id()));
}

bool ExternalTarget::serves(const TargetSpec& other) const {
  const Settings& settings = connection_.handshake().declaration.settings;
  const auto without_settings = [&](TargetSpec spec) {
    std::erase_if(spec.options, [&](const auto& option) {
      const auto values = settings.find(option.first);
      return values != settings.end() && std::ranges::count(values->second, option.second) > 0;
    });
    return spec;
  };
  return without_settings(other) == without_settings(connection_.spec());
}

std::vector<Outcome> ExternalTarget::check(std::span<const Submission> cases, checker::Solver& solver) {
  std::vector<Outcome> outcomes;
  if (const auto whole = connection_.handshake().functional) {
    for (const Submission& one : cases) outcomes.push_back(check_in_functional_form(connection_, one, *whole, solver));
  } else {
    outcomes = check_as_given(connection_, cases, solver);
  }
  for (Outcome& outcome : outcomes) outcome.target = connection_.handshake().description;
  return outcomes;
}

Captured ExternalTarget::capture(const Submission& one, checker::Solver& solver) {
  const std::optional<protocol::Screen>& screen = connection_.handshake().screen;
  if (!screen) bad_input({}, "{} cannot be proved without running it; try check", connection_.spec().name);
  Trial trial(one, 0, solver);
  const auto reply = run_together(connection_, screen->stage, {&trial});
  if (const auto* ending = std::get_if<Termination>(&reply)) unsupported({}, "{}", ending->message);
  const protocol::Answer& answer = std::get<0>(reply)[0];
  if (!answer.capture) unsupported({}, "{} refuses it: {}", screen->stage.name, answer.message);
  const std::vector<Alarm> alarms = trial.judge(screen->stage, answer, false).alarms;
  // A difference from the reference counts against the compiler only if the baseline has none.
  const protocol::Handshake& handshake = connection_.handshake();
  const bool differs = !alarms.empty() && (!handshake.has_baseline ||
                                           trial.run_alone(connection_, handshake.stages[0], true).alarms.empty());
  return {*answer.capture, answer.file, differs ? "on the case's own data, " + alarms[0].message : "",
          handshake.description};
}

std::string ExternalTarget::script_for(const Submission& one) {
  std::optional<FunctionalCase> form;
  if (const auto& whole = connection_.handshake().functional) form.emplace(one, 0, *whole);
  const Submission sent = form ? form->submission() : one;
  checker::Solver unused;
  Trial trial(sent, 0, unused);
  auto reply = trial.ask_for_script(connection_);
  if (const auto* ending = std::get_if<Termination>(&reply))
    execution_error("cannot write the script: {}", ending->message);
  return std::get<std::string>(std::move(reply));
}

}  // namespace fuseproof::fuzz
