#pragma once

// Three-way judgement of an external compiler:
//
//   baseline (eager) ── differs from the reference ──► "baseline": most likely our bug, and never held against it
//      │ agrees
//   the screen, if there is one (screen.h) ── finds nothing, in a campaign ──► passes, but for a steady share
//      │
//   last stage ──────── refuses ─────────────────────► counted apart
//      │ differs, or dies
//   alone, if it was in a batch ── agrees ───────────► fails, and the outcome has the batch
//      │
//   each earlier stage in turn ──────────────────────► the alarm names the first that is wrong

#include "fuzz/check/target.h"
#include "fuzz/outside/connection.h"

namespace fuseproof::fuzz {

/// What a worker's screen saw of one case.
struct Captured {
  checker::traces::Capture capture;
  std::string file;        ///< The capture's lines in this file are the case's own.
  std::string difference;  ///< If the screen's results differ from the reference, this says how.
  std::string target;
};

/// A compiler behind a worker of the target protocol.
class ExternalTarget : public Target {
 public:
  ExternalTarget(TargetSpec spec, Limits limits, Connection::Use use = Connection::Use::Running)
      : connection_(std::move(spec), limits, use) {}

  Declaration declaration() const override { return connection_.handshake().declaration; }
  std::string fingerprint() const override;
  bool serves(const TargetSpec& other) const override;
  std::vector<Outcome> check(std::span<const Submission> cases, checker::Solver& solver) override;

  Captured capture(const Submission& one, checker::Solver& solver);

  /// A script that runs the case on the target, and needs nothing of fuseproof.
  std::string script_for(const Submission& one);

 private:
  Connection connection_;
};

}  // namespace fuseproof::fuzz
