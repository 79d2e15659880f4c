// A worker's screen stands in for its slow last stage. It gives results to compare and a capture to prove, and it is
// never the last word on a failure:
//
//   the screen's results differ, it refuses, or the proof is unsafe ──► the last stage runs the case alone
//      it fails ─────────────────────────────────────────────────────► the alarm is its own, with the witness beside it
//      it passes, and the proof is unsafe ── a larger case fails ────► the alarm is the witness, with that case's
//      script
//                                         └─ none does ──────────────► the alarm is the witness, "proved, but not seen"

#pragma once

#include "fuzz/outside/trial.h"

namespace fuseproof::fuzz {

struct Screening {
  Outcome outcome;
  Verdict proof = Verdict::Unknown;
  std::string reason = {};
  /// If the proof is `unknown`, this is a suspicion, which a failure of the last stage would confirm.
  std::optional<checker::Witness> witness = {};

  bool is_suspect() const { return proof == Verdict::Fail || !outcome.alarms.empty() || outcome.refusal; }
};

/// `stage` is the screen. Returns one for each trial. A suspect case has been screened alone, so its witness speaks of
/// no other.
std::vector<Screening> screen_all(Connection& connection, const protocol::Stage& stage,
                                  const std::vector<Trial*>& trials, checker::Solver& solver);

/// Adds what the proof shows to the trial's outcome, which is the last stage's if the case is suspect.
void add_proof(Connection& connection, const protocol::Stage& stage, const Screening& screening, Trial& trial,
               checker::Solver& solver);

}  // namespace fuseproof::fuzz
