#include "fuzz/outside/screen.h"

#include <algorithm>

#include "fuzz/outside/enlarge.h"
#include "oracle/checker/traces/prove.h"

namespace fuseproof::fuzz {
namespace {

namespace traces = checker::traces;

/// Keeps the objections that have a line in the case's file, and those that have none in the file of any case.
traces::Findings findings_for(const protocol::Answer& answer, const std::vector<protocol::Answer>& all,
                              traces::Findings findings) {
  std::erase_if(findings.objections, [&](const traces::Objection& objection) {
    const auto is_about = [&](const protocol::Answer& each) {
      return std::ranges::any_of(objection.lines,
                                 [&](size_t line) { return answer.capture->lines[line].file == each.file; });
    };
    return !is_about(answer) && std::ranges::any_of(all, is_about);
  });
  return findings;
}

void note_findings(const traces::Findings& findings, Screening& screening) {
  screening.proof = findings.verdict();
  const traces::Objection* objection = findings.most_telling();
  if (objection == nullptr) return;
  screening.reason = objection->reason;
  screening.witness = objection->witness;
}

Screening screen_alone(Connection& connection, const protocol::Stage& stage, Trial& trial, checker::Solver& solver) {
  const auto reply = run_together(connection, stage, {&trial});
  if (const auto* ending = std::get_if<Termination>(&reply))
    return {outcome_of(*ending, stage), Verdict::Unknown, ending->message};
  const protocol::Answer& answer = std::get<0>(reply)[0];
  Screening screening{trial.judge(stage, answer, false), Verdict::Unknown, answer.message};
  if (answer.capture) note_findings(traces::prove(*answer.capture, solver), screening);
  return screening;
}

/// Leaves out the cases that must be screened again, because the proof of their batch ended at another's witness.
std::map<const Trial*, Screening> screen_batch(Connection& connection, const protocol::Stage& stage,
                                               const std::vector<Trial*>& trials, checker::Solver& solver) {
  const auto reply = run_together(connection, stage, trials);
  const auto* answers = std::get_if<std::vector<protocol::Answer>>(&reply);
  std::map<const traces::Capture*, traces::Findings> proofs;
  std::map<const Trial*, Screening> done;
  for (size_t i = 0; answers != nullptr && i < trials.size(); ++i) {
    const protocol::Answer& answer = (*answers)[i];
    Screening screening{trials[i]->judge(stage, answer, false), Verdict::Unknown, answer.message};
    if (answer.capture) {
      const auto [proof, is_new] = proofs.try_emplace(answer.capture.get());
      if (is_new) proof->second = traces::prove(*answer.capture, solver);
      note_findings(findings_for(answer, *answers, proof->second), screening);
      const bool has_company = std::ranges::count(*answers, answer.capture, &protocol::Answer::capture) > 1;
      if (has_company && screening.is_suspect()) {
        screening = screen_alone(connection, stage, *trials[i], solver);
      } else if (has_company && proof->second.is_cut_short) {
        continue;
      }
    }
    done.emplace(trials[i], std::move(screening));
  }
  return done;
}

std::string describe_with_pass(const checker::Witness& witness) {
  return describe(witness) + (witness.pass.empty() ? "" : "; after " + witness.pass);
}

/// Returns what the alarm says of a hazard that the case itself does not show.
std::string try_larger_sizes(Connection& connection, Trial& trial, checker::Solver& solver) {
  const protocol::Handshake& handshake = connection.handshake();
  for (const Enlarged& larger : enlargements_of(trial.given().program, trial.given().expected)) {
    const Submission given{larger.program, larger.expected, trial.given().setup};
    Trial again(given, 0, solver);
    const std::vector<Alarm> alarms = again.run_alone(connection, handshake.stages.back()).alarms;
    if (alarms.empty() || alarms[0].oracle != Oracle::Comparison) continue;
    if (handshake.has_baseline && !again.run_alone(connection, handshake.stages.front(), true).alarms.empty()) continue;
    if (!handshake.script_name.empty()) {
      auto reply = again.ask_for_script(connection);
      if (auto* text = std::get_if<std::string>(&reply))
        trial.outcome.script = {handshake.script_name, std::move(*text)};
    }
    return fmt::format("it shows with {}, where {}", larger.change, alarms[0].message);
  }
  return "it is proved, but not seen: the results were right, also at the larger sizes that were tried";
}

}  // namespace

std::vector<Screening> screen_all(Connection& connection, const protocol::Stage& stage,
                                  const std::vector<Trial*>& trials, checker::Solver& solver) {
  std::map<const Trial*, Screening> done;
  for (std::vector<Trial*> open = trials; !open.empty();) {
    if (open.size() > 1) done.merge(screen_batch(connection, stage, open, solver));
    if (std::erase_if(open, [&](const Trial* trial) { return done.contains(trial); }) > 0) continue;
    for (Trial* trial : open) done.emplace(trial, screen_alone(connection, stage, *trial, solver));
    break;
  }
  std::vector<Screening> all;
  all.reserve(trials.size());
  for (const Trial* trial : trials) all.push_back(std::move(done.at(trial)));
  return all;
}

void add_proof(Connection& connection, const protocol::Stage& stage, const Screening& screening, Trial& trial,
               checker::Solver& solver) {
  Outcome& outcome = trial.outcome;
  if (outcome.refusal) return;
  const bool is_seen = !outcome.alarms.empty();
  const bool is_confirmed =
      is_seen && outcome.alarms[0].oracle == Oracle::Comparison && !screening.outcome.alarms.empty();
  outcome.proof = screening.witness && is_confirmed ? Verdict::Fail : screening.proof;
  outcome.unproved_because = screening.reason;
  if (outcome.proof != Verdict::Fail || !screening.witness) return;

  const protocol::Handshake& handshake = connection.handshake();
  const bool may_need_size = screening.witness->hazard == checker::Hazard::Race &&
                             stage.name != handshake.stages.back().name &&
                             trial.given().setup.screened != Screened::Only;
  std::string message = describe_with_pass(*screening.witness);
  if (!is_seen) {
    message += "; " + (may_need_size ? try_larger_sizes(connection, trial, solver)
                                     : "it is proved, but not seen: the results were right");
  }
  outcome.alarms.push_back({Oracle::Checker, std::move(message), std::string(name_of(screening.witness->hazard)),
                            handshake.stages.back().name});
}

}  // namespace fuseproof::fuzz
