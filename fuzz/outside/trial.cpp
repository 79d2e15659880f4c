#include "fuzz/outside/trial.h"

#include "fuzz/cases/case_file.h"
#include "fuzz/outside/evidence.h"

namespace fuseproof::fuzz {
namespace {

using protocol::Answer;
using protocol::Stage;

std::string gist_of_first_sentence(std::string_view message) { return gist_of(message.substr(0, message.find(". "))); }

}  // namespace

Trial::Trial(const Submission& given, size_t place, checker::Solver& solver)
    : given_(given),
      place_(place),
      solver_(solver),
      message_(protocol::case_of(given.program, given.setup.spelling, given.setup.target.options)),
      expected_(reference::expectations_of(given.program, given.expected)) {
  for (const auto* side : {&given.setup.batch.before, &given.setup.batch.after}) {
    for (const auto& [text, spelling] : *side)
      companions_.push_back(protocol::case_of(read_program(text), spelling, given.setup.target.options));
  }
}

std::optional<Outcome> Trial::without_running(const Stage& stage) {
  for (reference::Expectation& call : expected_) {
    if (auto reason = call.undecided_course(stage.profile)) return Outcome{{}, std::move(reason)};
  }
  return std::nullopt;
}

Outcome Trial::judge(const Stage& stage, const Answer& answer, bool is_baseline) {
  Outcome found;
  if (answer.status == Answer::Status::Invalid && is_baseline) {
    found.alarms = {{Oracle::Baseline, fmt::format("{} calls a valid program invalid: {}", stage.name, answer.message),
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

Outcome Trial::run_alone(Connection& connection, const Stage& stage, bool is_baseline) {
  const size_t own = given_.setup.batch.before.size();
  std::vector<const protocol::Case*> request;
  request.reserve(companions_.size() + 1);
  for (const protocol::Case& companion : companions_) request.push_back(&companion);
  request.insert(request.begin() + static_cast<ptrdiff_t>(own), &message_);
  const auto reply = connection.run(stage.name, request);
  if (const auto* ending = std::get_if<Termination>(&reply)) return outcome_of(*ending, stage);
  return judge(stage, std::get<0>(reply)[own], is_baseline);
}

std::variant<std::string, Termination> Trial::ask_for_script(Connection& connection, bool is_of_baseline) {
  const protocol::Handshake& handshake = connection.handshake();
  const Stage& stage = is_of_baseline ? handshake.stages.front() : handshake.stages.back();
  const bool needs_reference = is_of_baseline || !handshake.has_baseline || handshake.stages.size() == 1;
  std::vector<reference::Call> bounds;
  bounds.reserve(expected_.size());
  for (reference::Expectation& call : expected_) bounds.push_back(call.final_bounds(stage.profile));
  return connection.script(message_, bounds,
                           needs_reference ? protocol::HeldTo::Reference : protocol::HeldTo::Baseline);
}

std::optional<Outcome> outcome_unless_sent(const Submission& given, const Capabilities& takes) {
  std::vector<Signature> signatures;
  for (const reference::Call& call : given.expected) {
    if (call.broken_declaration) return Outcome{{alarm_of_broken_claim(*call.broken_declaration)}};
    signatures.push_back(call.signature());
  }
  const std::optional<std::string> lack = takes.lack_for(given.program.graph, signatures);
  if (!lack) return std::nullopt;
  const std::string reason = "the target does not declare " + *lack;
  return Outcome{.alarms = {}, .unknown_because = reason, .refusal = reason};
}

Outcome outcome_of(const Termination& ending, const Stage& stage) {
  Alarm alarm = alarm_of(ending);
  alarm.pass = stage.name;
  return {{alarm}};
}

std::variant<std::vector<Answer>, Termination> run_together(Connection& connection, const Stage& stage,
                                                            const std::vector<Trial*>& trials) {
  std::vector<const protocol::Case*> messages;
  messages.reserve(trials.size());
  for (const Trial* trial : trials) messages.push_back(&trial->message());
  return connection.run(stage.name, messages);
}

}  // namespace fuseproof::fuzz
