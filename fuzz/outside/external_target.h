#pragma once

// Three-way judgement of an external compiler:
//
//   baseline (eager) ── differs from the reference ──► "baseline": most likely our bug, and never held against it
//      │ agrees
//   last stage ──────── refuses ─────────────────────► counted apart
//      │ differs, or dies
//   alone, if it was in a batch ── agrees ───────────► fails, and the outcome has the batch
//      │
//   each earlier stage in turn ──────────────────────► the alarm names the first that is wrong

#include "fuzz/check/target.h"
#include "fuzz/outside/connection.h"

namespace fuseproof::fuzz {

/// A compiler behind a worker of the target protocol.
class ExternalTarget : public Target {
 public:
  ExternalTarget(TargetSpec spec, Limits limits, Connection::Use use = Connection::Use::Running)
      : connection_(std::move(spec), limits, use) {}

  Declaration declaration() const override { return connection_.handshake().declaration; }
  std::string fingerprint() const override;
  std::vector<Outcome> check(std::span<const Submission> cases, checker::Solver& solver) override;

  /// A script that runs the case on the target, and needs nothing of fuseproof.
  std::string script_for(const Submission& one);

 private:
  Connection connection_;
};

}  // namespace fuseproof::fuzz
