#include "fuzz/builtin/builtin_target.h"

#include <algorithm>

#include "compiler/compiled_function.h"
#include "compiler/cuda/emit.h"
#include "compiler/ir/printer.h"
#include "fuzz/builtin/host_compiler.h"
#include "fuzz/check/prove.h"
#include "oracle/sim/simulator.h"

namespace fuseproof::fuzz {
namespace {

/// The calls that one compilation serves, each checked against it.
struct CallGroup {
  const Compilation* compilation;
  ArgumentList numbers;
  std::vector<size_t> calls;
  checker::Report fit;
};

std::vector<CallGroup> compile_calls(const Program& program, CompiledFunction& function) {
  std::vector<CallGroup> groups;
  for (size_t call = 0; call < reference::call_count(program); ++call) {
    const Signature signature = reference::signature_of(program, call);
    const Compilation* compilation = &function.for_call(signature);
    // A plan does not say which numbers it is for, so each set of them is proved.
    auto group = std::ranges::find_if(groups, [&](const CallGroup& each) {
      return each.compilation == compilation && each.numbers == signature.numbers;
    });
    if (group == groups.end()) group = groups.insert(group, {compilation, signature.numbers, {}, {}});
    group->calls.push_back(call);
    checker::Report fit = checker::check_call(compilation->plan, signature);
    if (!fit.witness || group->fit.witness) continue;
    fit.witness->explanation.insert(0, fmt::format("in call {}, ", call + 1));
    group->fit = std::move(fit);
  }
  return groups;
}

checker::Report prove_group(const Program& program, const CallGroup& group, const Options& options,
                            checker::Solver& solver) {
  return group.fit.witness ? group.fit
                           : prove_compilation(program, group.calls[0], *group.compilation, options, solver);
}

class Check {
 public:
  Check(const Program& program, const std::vector<reference::Call>& expected, const Backend& backend)
      : program_(program), expected_(reference::expectations_of(program, expected)), backend_(backend) {}

  Outcome& outcome() { return outcome_; }

  void count(const Compilation& compilation) {
    plan::for_each_step(compilation.plan.body, [&](const plan::Step& step) {
      if (step.kernel) outcome_.schedulers.insert(step.kernel->scheduler);
    });
    for (const Remark& remark : compilation.remarks) outcome_.rewrites[remark.pass] += remark.was_made ? 1 : 0;
  }

  void run(const plan::Plan& plan, const std::vector<size_t>& calls) {
    std::vector<CallData> data;
    data.reserve(calls.size());
    for (size_t call : calls) data.push_back(reference::make_arguments(program_, call).to_data());
    try {
      data = backend_.run(plan, std::move(data));
    } catch (const Error& error) {
      // An index that depends on rounding may be out of range through nobody's fault.
      const auto is_undecided = [&](size_t call) { return expected_[call].undecided_course().has_value(); };
      const auto undecided = std::ranges::find_if(calls, is_undecided);
      if (error.kind() != ErrorKind::BadInput || undecided == calls.end()) throw;
      outcome_.unknown_because = expected_[*undecided].undecided_course();
      return;
    }
    for (size_t i = 0; i < calls.size(); ++i)
      outcome_.record(expected_[calls[i]].judge(data[i]), calls[i], expected_.size());
  }

  /// For an unsafe plan that this call's own path ran without a report.
  void confirm_on_other_paths(const plan::Plan& plan, size_t call) {
    if (const auto report = sim::report_with_forced_branches(plan, reference::make_arguments(program_, call).to_data()))
      outcome_.alarms.push_back({Oracle::Simulator, *report, "on a forced path"});
  }

  /// Returns false if the plan is unsafe.
  bool record(const checker::Report& report) {
    outcome_.plans += report.verdict == Verdict::Pass ? 1 : 0;
    outcome_.graphs = outcome_.plans;
    return outcome_.record(report);
  }

  void record(const Error& error) {
    const std::string message =
        (error.loc().line != 0 ? fmt::format("line {}: ", error.loc().line) : "") + error.what();
    if (error.kind() == ErrorKind::Unsupported) {
      outcome_.unknown_because = message;
    } else if (error.kind() == ErrorKind::Execution) {
      outcome_.alarms.push_back(
          {backend_.kind() == BackendKind::Sim ? Oracle::Simulator : Oracle::Backend, message, gist_of(error.what())});
    } else {
      // The reference has run the program, so a complaint about it is the compiler's mistake.
      outcome_.alarms.push_back({Oracle::Compiler, message, gist_of(error.what())});
    }
  }

 private:
  const Program& program_;
  std::vector<reference::Expectation> expected_;
  const Backend& backend_;
  Outcome outcome_;
};

Outcome check_case(const Submission& given, const Backend& backend, checker::Solver& solver) {
  const auto& [program, expected, setup] = given;
  const Options& options = setup.options;
  const Checks& checks = setup.checks;
  Check check(program, expected, backend);
  for (const reference::Call& call : expected) {
    if (call.broken_declaration) return {{alarm_of_broken_claim(*call.broken_declaration)}};
  }
  // The reference runs no plan, and agreeing with itself would show nothing.
  const bool runs = checks.run && backend.kind() != BackendKind::Ref;
  if (!runs && !checks.prove) return {{}, "nothing is checked: ref runs no compiled code, and the proof is left out"};
  std::vector<CallGroup> groups;
  try {
    CompiledFunction function(program.graph, options);
    groups = compile_calls(program, function);
    for (const CallGroup& group : groups) {
      check.count(*group.compilation);
      const bool may_be_safe = !checks.prove || check.record(prove_group(program, group, options, solver));
      // Only the simulator can run an unsafe plan without harm.
      if (!runs || (!may_be_safe && backend.kind() != BackendKind::Sim)) continue;
      check.run(group.compilation->plan, group.calls);
      if (!may_be_safe) check.confirm_on_other_paths(group.compilation->plan, group.calls[0]);
    }
  } catch (const Error& error) {
    const bool is_refused_override = groups.empty() && options.has_overrides() && error.kind() == ErrorKind::BadInput;
    if (is_refused_override) throw;
    check.record(error);
  } catch (const std::logic_error& error) {
    check.outcome().alarms.push_back({Oracle::Compiler, error.what(), "exception"});
  }

  return std::move(check.outcome());
}

checker::Report blame_a_pass(const Program& program, size_t call, const Options& options, checker::Report report,
                             checker::Solver& solver) {
  bool is_found = false;
  compile(program.graph, reference::signature_of(program, call), options,
          [&](std::string_view pass, const Function& graph) {
            if (is_found) return;
            checker::Report after_pass = prove(program, call, {&graph, nullptr, checker::Origin::Builtin}, solver);
            if (!after_pass.witness) return;
            after_pass.witness->explanation.insert(0, fmt::format("after the pass '{}', ", pass));
            after_pass.witness->pass = pass;
            report = std::move(after_pass);
            is_found = true;
          });
  return report;
}

}  // namespace

void BuiltinTarget::prepare(std::span<const Submission> cases) {
  if (backend_.kind() != BackendKind::CudaHost) return;
  std::vector<std::string> sources;
  for (const auto& [program, expected, setup] : cases) {
    if (!setup.checks.run) continue;
    try {
      CompiledFunction function(program.graph, setup.options);
      for (const reference::Call& call : expected)
        sources.push_back(cuda::emit_source(function.for_call(call.signature()).plan));
    } catch (const std::exception&) {
      // The case's own check meets this again, and reports it.
      continue;
    }
  }
  build_ahead_for_host(sources);
}

std::vector<Outcome> BuiltinTarget::check(std::span<const Submission> cases, checker::Solver& solver) {
  std::vector<Outcome> outcomes;
  outcomes.reserve(cases.size());
  for (const Submission& one : cases) outcomes.push_back(check_case(one, backend_, solver));
  return outcomes;
}

checker::Report prove_compilation(const Program& program, size_t call, const Compilation& compilation,
                                  const Options& options, checker::Solver& solver) {
  const Function& lowered = compilation.lowered.function;
  if (compilation.plan.graph != print_graph(lowered)) internal_error("the plan does not carry the compiled graph");
  const auto capacity = compilation.plan.capacities.find(Tier::L1);
  if (capacity != compilation.plan.capacities.end() && capacity->second != options.device.l1_bytes)
    internal_error("the plan does not carry the budget of L1");
  checker::Report report = prove(program, call, {&lowered, &compilation.plan, checker::Origin::Builtin}, solver);
  const bool is_wrong_rewrite = report.witness && report.witness->hazard == checker::Hazard::WrongRewrite;
  return is_wrong_rewrite ? blame_a_pass(program, call, options, std::move(report), solver) : report;
}

CallData run_first_call(const Program& program, const Options& options, const Backend& backend) {
  reference::Call arguments = reference::make_arguments(program, 0);
  if (backend.kind() == BackendKind::Ref) return reference::run(program.graph, std::move(arguments)).to_data();
  reference::check_layouts(program.graph, arguments.signature());
  return backend.run(compile(program.graph, arguments.signature(), options).plan, {arguments.to_data()}).front();
}

checker::Report prove_program(const Program& program, const Options& options, checker::Solver& solver) {
  for (size_t call = 0; call < reference::call_count(program); ++call) {
    if (const auto broken = reference::check_layouts(program.graph, reference::signature_of(program, call)))
      return {Verdict::Fail, checker::Witness{checker::Hazard::BrokenDeclaration, *broken}, {}};
  }
  checker::Report worst;
  CompiledFunction function(program.graph, options);
  for (const CallGroup& group : compile_calls(program, function)) {
    checker::Report report = prove_group(program, group, options, solver);

    if (report.verdict == Verdict::Fail) return report;
    if (report.verdict == Verdict::Unknown) worst = std::move(report);
  }
  return worst;
}

}  // namespace fuseproof::fuzz
