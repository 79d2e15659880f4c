#include "fuzz/check/prove.h"

#include "compiler/ir/printer.h"

namespace fuseproof::fuzz {
namespace {

using checker::Report;

Report blame_a_pass(const Function& source, const Signature& signature, const Options& options, Report report) {
  bool is_found = false;
  compile(source, signature, options, [&](std::string_view pass, const Function& graph) {
    if (is_found) return;
    Report after_pass = checker::check_rewrites(source, graph, signature);
    if (!after_pass.witness) return;
    after_pass.witness->explanation.insert(0, fmt::format("after the pass '{}', ", pass));
    after_pass.witness->pass = pass;
    report = std::move(after_pass);
    is_found = true;
  });
  return report;
}

}  // namespace

Report prove_compilation(const Function& source, const Compilation& compilation, const Options& options,
                         checker::Solver& solver) {
  const TypedGraph& lowered = compilation.lowered;
  if (compilation.plan.graph != print_graph(lowered.function))
    internal_error("the plan does not carry the compiled graph");
  const auto capacity = compilation.plan.capacities.find(Tier::L1);
  if (capacity != compilation.plan.capacities.end() && capacity->second != options.device.l1_bytes)
    internal_error("the plan does not carry the budget of L1");
  Report rewrites = checker::check_rewrites(source, lowered.function, lowered.signature);
  if (rewrites.verdict == Verdict::Fail) return blame_a_pass(source, lowered.signature, options, std::move(rewrites));
  Report plan = checker::check_plan(compilation.plan, solver);
  return plan.verdict == Verdict::Pass ? rewrites : plan;
}

}  // namespace fuseproof::fuzz
