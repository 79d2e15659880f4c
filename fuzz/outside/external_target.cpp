#include "fuzz/outside/external_target.h"

#include <algorithm>

#include "fuzz/cases/case_file.h"
#include "fuzz/outside/evidence.h"
#include "fuzz/outside/fingerprint.h"

namespace fuseproof::fuzz {
namespace {

using protocol::Answer;
using protocol::Stage;

std::string gist_of_first_sentence(std::string_view message) { return gist_of(message.substr(0, message.find(". "))); }

class Trial {
 public:
  Trial(const Submission& given, size_t place, checker::Solver& solver)
      : given_(given),
        place_(place),
        solver_(solver),
        message_(protocol::case_of(given.program, given.setup.spelling)),
        place_in_request_(given.setup.batch.before.size()),
        expected_(reference::expectations_of(given.program, given.expected)) {
    for (const auto* side : {&given.setup.batch.before, &given.setup.batch.after}) {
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
  std::optional<Outcome> without_running(const Stage& stage, const Capabilities& takes) {
    std::vector<Signature> signatures;
    for (const reference::Call& call : given_.expected) {
      if (call.broken_declaration) return Outcome{{alarm_of_broken_claim(*call.broken_declaration)}};
      signatures.push_back(call.signature());
    }
    if (const std::optional<std::string> lack = takes.lack_for(given_.program.graph, signatures)) {
      const std::string reason = "the target does not declare " + *lack;
      return Outcome{.alarms = {}, .unknown_because = reason, .refusal = reason};
    }
    for (reference::Expectation& call : expected_) {
      if (auto reason = call.undecided_course(stage.profile)) return Outcome{{}, std::move(reason)};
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
    for (const protocol::Evidence& evidence : answer.evidence) {
      if (given_.setup.checks.prove && found.alarms.empty())
        prove_evidence(evidence, given_, message_, stage.profile, solver_, found);
    }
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
  const Submission& given_;
  size_t place_;
  checker::Solver& solver_;
  protocol::Case message_;
  std::vector<protocol::Case> companions_;
  size_t place_in_request_;
  std::vector<reference::Expectation> expected_;
};

std::variant<std::string, Termination> ask_for_script(Connection& connection, Trial& trial, bool is_of_baseline) {
  const protocol::Handshake& handshake = connection.handshake();
  const Stage& stage = is_of_baseline ? handshake.stages.front() : handshake.stages.back();
  const bool needs_reference = is_of_baseline || !handshake.has_baseline || handshake.stages.size() == 1;
  return connection.script(trial.message(), trial.final_bounds(stage),
                           needs_reference ? protocol::HeldTo::Reference : protocol::HeldTo::Baseline);
}

class Judge {
 public:
  explicit Judge(Connection& connection) : connection_(connection), stages_(connection.handshake().stages) {}

  void run(std::vector<Trial>& trials) {
    std::vector<Trial*> open;
    for (Trial& trial : trials) {
      std::optional<Outcome> outcome =
          trial.without_running(stages_.back(), connection_.handshake().declaration.capabilities);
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
  bool is_baseline(size_t stage) const { return stage == 0 && connection_.handshake().has_baseline; }

  Outcome of_termination(size_t stage, const Termination& ending) const {
    Alarm alarm = alarm_of(ending);
    alarm.pass = stages_[stage].name;
    return {{alarm}};
  }

  Outcome alone(size_t stage, Trial& trial) {
    const auto reply = connection_.run(stages_[stage].name, trial.request());
    if (const auto* ending = std::get_if<Termination>(&reply)) return of_termination(stage, *ending);
    return trial.judge(stages_[stage], std::get<0>(reply)[trial.place_in_request()], is_baseline(stage));
  }

  void at_stage(size_t stage, const std::vector<Trial*>& trials) {
    if (trials.size() == 1) trials[0]->outcome = alone(stage, *trials[0]);
    if (trials.size() <= 1) return;
    std::vector<const protocol::Case*> messages;
    messages.reserve(trials.size());
    for (const Trial* trial : trials) messages.push_back(&trial->message());
    const auto reply = connection_.run(stages_[stage].name, messages);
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
      trials[0]->outcome.alarms.push_back(of_termination(stage, ending).alarms[0]);
    } else {
      blame_batch((*sound)->outcome = of_termination(stage, ending), trials);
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
    const std::string& name = connection_.handshake().script_name;
    if (name.empty()) return;
    const bool is_of_baseline = connection_.handshake().has_baseline && trial.outcome.alarms[0].pass == stages_[0].name;
    auto reply = ask_for_script(connection_, trial, is_of_baseline);
    if (auto* text = std::get_if<std::string>(&reply)) trial.outcome.script = {name, std::move(*text)};
  }

  Connection& connection_;
  const std::vector<Stage>& stages_;
};

}  // namespace

std::string ExternalTarget::fingerprint() const {
  return fmt::format("{}, code {:016x}", connection_.handshake().description,
                     digest_of_worker(connection_.spec(), connection_.process_id()));
}

std::vector<Outcome> ExternalTarget::check(std::span<const Submission> cases, checker::Solver& solver) {
  std::vector<Trial> trials;
  trials.reserve(cases.size());
  for (const Submission& one : cases) trials.emplace_back(one, trials.size(), solver);
  Judge(connection_).run(trials);
  std::vector<Outcome> outcomes;
  outcomes.reserve(trials.size());
  for (Trial& trial : trials) {
    trial.outcome.target = connection_.handshake().description;
    outcomes.push_back(std::move(trial.outcome));
  }
  return outcomes;
}

std::string ExternalTarget::script_for(const Submission& one) {
  checker::Solver unused;
  Trial trial(one, 0, unused);
  auto reply = ask_for_script(connection_, trial, false);
  if (const auto* ending = std::get_if<Termination>(&reply))
    execution_error("cannot write the script: {}", ending->message);
  return std::get<std::string>(std::move(reply));
}

}  // namespace fuseproof::fuzz
