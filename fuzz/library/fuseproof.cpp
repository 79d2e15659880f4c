#include "fuzz/library/fuseproof.h"

#include "compiler/types/verifier.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/check/prove.h"
#include "fuzz/library/property.h"
#include "oracle/import/imported.h"

namespace fuseproof {
namespace {

/// Returns whether the pass changed the graph.
bool require_same_results(const GraphRewrite& pass, const fuzz::Subject& subject) {
  bool has_changed = false;
  for (size_t call = 0; call < subject.expected.size(); ++call) {
    const Passed passed = subject.expected[call].signature().passed();
    const std::vector<TensorType>& arguments = passed.tensors;
    // Like our own passes, it is given only primitive statements.
    const Function source = primitive_form(subject.program.graph, passed);
    Function graph = source;
    pass(graph, infer_types(source, arguments));
    verify_function(graph, arguments);
    has_changed = has_changed || print_graph(graph) != print_graph(source);
    const CallData result = reference::run(graph, reference::make_arguments(subject.program, call)).to_data();
    if (const auto mismatch = reference::compare(source, subject.expected[call], result).mismatch)
      fuzz::falsified("{}. After the pass the graph is:\n{}", *mismatch, print_graph(graph));
  }
  return has_changed;
}

}  // namespace

PlanVerdict verify_plan(std::string_view json) {
  checker::Solver solver;
  const checker::Report report = check_standalone({fuzz::read_plan(json)}, solver);
  if (report.witness) return {PlanVerdict::Kind::Unsafe, fuzz::describe(*report.witness)};
  return {report.verdict == Verdict::Pass ? PlanVerdict::Kind::Safe : PlanVerdict::Kind::Unknown,
          report.unknown_because};
}

PassTest test_pass(const GraphRewrite& pass, const PassTestSettings& settings) {
  PassTest test;
  for (int64_t number = 0; number < settings.cases && !test.counterexample; ++number) {
    const uint64_t seed = fuzz::case_seed(settings.seed, number);
    fuzz::Choices choices(seed);
    bool has_changed = true;
    const auto property = [&](const fuzz::Subject& subject) { has_changed = require_same_results(pass, subject); };
    try {
      if (const auto failure = fuzz::find_counterexample(property, fuzz::generate(choices), {}, seed))
        test.counterexample = {failure->text, failure->alarms[0].message};
    } catch (const fuzz::Discarded&) {
      continue;
    }
    ++test.cases;
    test.changed += has_changed || test.counterexample ? 1 : 0;
  }
  return test;
}

}  // namespace fuseproof
