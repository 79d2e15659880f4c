// Compares the source with what runs, and where they differ, each stage with the one before it.

#include <fmt/core.h>

#include "oracle/checker/traces/comparison.h"
#include "oracle/checker/traces/prove.h"

namespace fuseproof::checker::traces {
namespace {

/// Counts an argument's storage in the elements of the first view that writes it, which are those that the user knows.
View whole_storage(const Run& run, size_t id) {
  const int64_t bytes = run.storages[id].bytes;
  for (const Statement& statement : run.source.statements) {
    for (const View& view : statement.writes) {
      if (view.storage == id && bytes % view.element_bytes == 0)
        return {id, 0, view.dtype, view.element_bytes, {bytes / view.element_bytes}, {1}};
    }
  }
  return {id, 0, "u8", 1, {bytes}, {1}};
}

std::vector<Claim> claims_of(const Run& run) {
  std::vector<Claim> claims;
  for (const auto& [name, has_identity, source, compiled, pass] : run.results) {
    // Any other result has been refuted for its type.
    if (source && compiled && source->shape == compiled->shape && source->dtype == compiled->dtype)
      claims.push_back({name, *source, *compiled});
  }
  for (size_t id = 0; id < run.storages.size(); ++id) {
    if (run.storages[id].input.empty()) continue;
    const View whole = whole_storage(run, id);
    claims.push_back({fmt::format("the storage of {} at exit", run.storages[id].input), whole, whole});
  }
  return claims;
}

/// A claim that the source and the last stage do not settle by themselves.
struct OpenClaim {
  Claim claim;
  Mismatch overall;
  std::optional<Mismatch> at_stage = {};
  std::string pass = {};
};

class EffectProver {
 public:
  EffectProver(const Run& run, Findings& findings) : run_(run), findings_(findings) {}

  void run() {
    const Execution source(run_, run_.source, contents_);
    const Execution last(run_, run_.stages.back(), contents_);
    const std::vector<Claim> claims = claims_of(run_);
    const Comparison overall = compare(contents_, source, last, claims, false);
    for (size_t i = 0; i < claims.size(); ++i) {
      if (const std::optional<Mismatch>& mismatch = overall.mismatches[i]) open_.push_back({claims[i], *mismatch});
    }
    if (open_.empty()) return;
    std::vector<Execution> stages;
    stages.reserve(run_.stages.size());
    for (size_t stage = 0; stage < run_.stages.size(); ++stage) {
      const Execution& after =
          stage + 1 == run_.stages.size() ? last : stages.emplace_back(run_, run_.stages[stage], contents_);
      compare_stage(stage, stage == 0 ? source : stages[stage - 1], after);
    }
    for (OpenClaim& open : open_) object(open);
  }

 private:
  void compare_stage(size_t stage, const Execution& before, const Execution& after) {
    const Trace& trace = run_.stages[stage];
    std::vector<Claim> claims;
    claims.reserve(open_.size());
    for (const OpenClaim& open : open_)
      claims.push_back({open.claim.subject, stage == 0 ? open.claim.needed : open.claim.given, open.claim.given});
    Comparison comparison = compare(contents_, before, after, claims, trace.may_rewrite);
    for (auto& [change, lines] : comparison.rewrites) findings_.rewrites[{trace.pass, change}].merge(lines);
    for (size_t i = 0; i < open_.size(); ++i) {
      if (open_[i].at_stage || !comparison.mismatches[i]) continue;
      open_[i].at_stage = comparison.mismatches[i];
      const bool is_older = stage > 0 && needs_copies(run_.stages[stage - 1], before, claims[i]);
      open_[i].pass = is_older ? run_.stages[stage - 1].pass_if_shared : trace.pass;
    }
  }

  /// Says whether the trace is right only because it takes its arguments by value, which the real graph does not.
  bool needs_copies(const Trace& trace, const Execution& by_value, const Claim& claim) {
    if (trace.pass_if_shared.empty()) return false;
    const Execution shared(run_, trace, contents_, Execution::Passing::Shared);
    return compare(contents_, by_value, shared, {claim}, false).mismatches[0].has_value();
  }

  void object(OpenClaim& open) {
    if (!open.at_stage && !open.overall.is_certain) return;
    const Mismatch& mismatch = open.at_stage && !open.overall.is_certain ? *open.at_stage : open.overall;
    findings_.objections.push_back(
        {.obligation = std::string(kEffects),
         .verdict = open.overall.is_certain ? Verdict::Fail : Verdict::Unknown,
         .run = run_.name,
         .lines = mismatch.lines,
         .witness = Witness{.hazard = Hazard::WrongVersion, .explanation = mismatch.explanation, .pass = open.pass},
         .reason = "no data are known on which this difference shows: " + mismatch.explanation,
         .buffers = {open.claim.subject},
         .element = mismatch.element});
  }

  const Run& run_;
  Findings& findings_;
  Contents contents_;
  std::vector<OpenClaim> open_;
};

}  // namespace

void prove_effects(const Run& run, Findings& findings) {
  if (!run.stages.empty()) EffectProver(run, findings).run();
}

}  // namespace fuseproof::checker::traces
