#include "fuzz/harness/harness.h"

#include <algorithm>

#include "compiler/compiled_function.h"
#include "compiler/pipeline.h"
#include "fuzz/check/prove.h"
#include "oracle/sim/simulator.h"

namespace fuseproof::fuzz {
namespace {

/// The calls that one compilation serves, each checked against it.
struct CallGroup {
  const Compilation* compilation;
  std::vector<size_t> calls;
  checker::Report fit;
};

std::vector<CallGroup> compile_calls(const Program& program, CompiledFunction& function) {
  std::vector<CallGroup> groups;
  for (size_t call = 0; call < reference::call_count(program); ++call) {
    const Signature signature = reference::signature_of(program, call);
    const Compilation* compilation = &function.for_call(signature);
    auto group = std::ranges::find(groups, compilation, &CallGroup::compilation);
    if (group == groups.end()) group = groups.insert(group, {compilation, {}, {}});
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
  return group.fit.witness ? group.fit : prove_compilation(program.graph, *group.compilation, options, solver);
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

}  // namespace

Outcome check_program(const Program& program, const std::vector<reference::Call>& expected, const Options& options,
                      Stages stages, const Backend& backend, checker::Solver& solver) {
  Check check(program, expected, backend);
  for (const reference::Call& call : expected) {
    if (call.broken_declaration) return {{alarm_of_broken_claim(*call.broken_declaration)}};
  }
  // The reference runs no plan, and agreeing with itself would show nothing.
  const bool runs = stages.run && backend.kind() != BackendKind::Ref;
  if (!runs && !stages.prove) return {{}, "nothing is checked: ref runs no compiled code, and the proof is left out"};
  std::vector<CallGroup> groups;
  try {
    CompiledFunction function(program.graph, options);
    groups = compile_calls(program, function);
    for (const CallGroup& group : groups) {
      check.count(*group.compilation);
      const bool may_be_safe = !stages.prove || check.record(prove_group(program, group, options, solver));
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

Outcome Harness::check(const Program& program, const std::vector<reference::Call>& expected, const Setup& setup) {
  if (setup.is_outside())
    return check_together(std::array{OutsideCase{&program, setup.spelling, setup.batch}}, setup)[0];
  const Backend& backend = backends_.try_emplace(setup.target, setup.target, cache_folder_).first->second;
  return check_program(program, expected, setup.options, setup.stages, backend, solver_for(setup));
}

checker::Solver& Harness::solver_for(const Setup& setup) {
  checker::SolverOptions solving;
  solving.always_z3 = setup.always_z3;
  return solvers_.try_emplace(setup.always_z3, solving).first->second;
}

std::vector<Outcome> Harness::check_together(std::span<const OutsideCase> cases, const Setup& setup) {
  // Each holds a whole compiler in memory.
  constexpr size_t kMostConnections = 3;
  if (setup.options.fault != Fault::None)
    bad_input({}, "--fault plants a bug in our own compiler, not in {}", setup.outside.name);
  if (!setup.stages.run)
    bad_input({}, "{} gives a plan only by running, so --no-run leaves nothing to do", setup.outside.name);
  if (!connections_.contains(setup.outside) && connections_.size() >= kMostConnections) connections_.clear();
  return judge_outside(connections_.try_emplace(setup.outside, setup.outside, limits_).first->second, cases,
                       setup.stages.prove ? &solver_for(setup) : nullptr);
}

Seconds extra_time_for(const Setup& setup, const Limits& limits, size_t cases) {
  constexpr int kMostRequestsForACase = 8;
  return setup.is_outside() ? (kTimeToStart + limits.time) * kMostRequestsForACase * cases : Seconds(0);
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
