#include "fuzz/outside/evidence.h"

#include <algorithm>

#include "fuzz/check/prove.h"
#include "fuzz/outside/plan_fit.h"
#include "oracle/import/xla_plan.h"

namespace fuseproof::fuzz {
namespace {

/// XLA has an allocation for each parameter.
bool takes_storages(const plan::Plan& plan, const CallData& call) {
  std::multiset<int64_t> sizes;
  for (const plan::Space& space : plan.spaces) {
    if (space.kind == plan::SpaceKind::Input) sizes.insert(space.bytes);
  }
  return std::ranges::all_of(call.storages, [&](const Bytes& storage) {
    return storage.empty() || !sizes.extract(std::ssize(storage)).empty();
  });
}

class EvidenceProof {
 public:
  EvidenceProof(const protocol::Evidence& evidence, const Submission& given, checker::Solver& solver, Outcome& outcome)
      : given_(given), solver_(solver), outcome_(outcome) {
    for (size_t call = 0; call < given.expected.size(); ++call) {
      if (evidence.call.value_or(call) == call) calls_.push_back(call);
    }
  }

  /// A plan is proved once, since it is the same whichever call it is for.
  void prove_plan(const plan::Plan& plan, const protocol::Case& sent) {
    checker::Report report;
    try {
      report = prove(given_.program, calls_.front(), {.plan = &plan}, solver_);
    } catch (const Error& error) {
      object(std::string("its plan is invalid: ") + error.what(), "invalid plan");
    }
    if (!outcome_.alarms.empty() || !outcome_.record(report)) return;
    for (size_t call : calls_) {
      if (const auto misfit = misfit_of(plan, sent.calls[call], given_.expected[call])) {
        object(fmt::format("its plan is not that of call {}: {}", call + 1, *misfit), "plan of another call");
        return;
      }
    }
    outcome_.plans += report.verdict == Verdict::Pass ? 1 : 0;
  }

  /// A dump that cannot be read is no fault of XLA, whose format is not fixed.
  void prove_xla(const protocol::XlaModule& dumped, const protocol::Case& sent) {
    ImportedPlan imported;
    try {
      imported = xla::plan_of(xla::parse_hlo(dumped.hlo), xla::parse_buffer_assignment(dumped.assignment));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
      outcome_.unknown_because = fmt::format("its buffer assignment is not proved: {}", error.what());
      return;
    }
    const checker::Report report = check_imported(imported, solver_);
    if (!outcome_.record(report)) return;
    for (size_t call : calls_) {
      if (takes_storages(imported.plan, sent.calls[call])) continue;
      object(fmt::format("its XLA module does not take the inputs of call {}", call + 1), "plan of another call");
      return;
    }
    outcome_.plans += report.verdict == Verdict::Pass ? 1 : 0;
  }

  /// A graph is proved for each call, since a rewrite that is right for one layout may be wrong for another.
  void prove_graph(const std::string& text, const reference::Profile& profile) {
    bool is_proved = true;
    for (size_t call : calls_) {
      if (!outcome_.alarms.empty()) return;
      checker::Report report = report_on(text, call, profile);
      if (report.witness && given_.expected.size() > 1)
        report.witness->explanation.insert(0, fmt::format("in call {}, ", call + 1));
      outcome_.record(report);
      is_proved = is_proved && report.verdict == Verdict::Pass;
    }
    outcome_.graphs += is_proved && outcome_.alarms.empty() ? 1 : 0;
  }

 private:
  checker::Report report_on(const std::string& text, size_t call, const reference::Profile& profile) {
    try {
      const Function graph = read_compiled_graph(text, given_.expected[call].signature().types());
      return prove(given_.program, call, {.graph = &graph, .profile = profile}, solver_);
    } catch (const Error& error) {
      const std::string cause = fmt::format("line {}: {}", error.loc().line, error.what());
      if (error.kind() == ErrorKind::Unsupported) return {Verdict::Unknown, std::nullopt, "in its graph, " + cause};
      if (error.kind() != ErrorKind::BadInput) throw;
      object("its graph is invalid: " + cause, "invalid graph");
      return {};
    }
  }

  void object(std::string message, std::string kind) {
    outcome_.alarms.push_back({Oracle::Protocol, std::move(message), std::move(kind)});
  }

  const Submission& given_;
  checker::Solver& solver_;
  Outcome& outcome_;
  std::vector<size_t> calls_;
};

}  // namespace

void prove_evidence(const protocol::Evidence& evidence, const Submission& given, const protocol::Case& sent,
                    const reference::Profile& profile, checker::Solver& solver, Outcome& outcome) {
  EvidenceProof proof(evidence, given, solver, outcome);
  if (evidence.graph) proof.prove_graph(*evidence.graph, profile);
  if (evidence.xla && outcome.alarms.empty()) proof.prove_xla(*evidence.xla, sent);
  if (!evidence.plan || !outcome.alarms.empty()) return;
  proof.prove_plan(*evidence.plan, sent);
  // The plan's steps have been matched with the graph that it carries, so this proof ties them to the program.
  const std::string& carried = evidence.plan->graph;
  if (!carried.empty() && carried != evidence.graph) proof.prove_graph(carried, profile);
}

}  // namespace fuseproof::fuzz
