// The checker against brute force, the simulator and itself, on plans that are safe and on plans that are not.

#include <gtest/gtest.h>

#include <cmath>

#include "compiler/plan/json.h"
#include "compiler/plan/printer.h"
#include "compiler/plan/validate.h"
#include "oracle/sim/simulator.h"
#include "props/oracle/brute_force.h"
#include "props/properties/external_plans.h"
#include "props/properties/plans.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::Choices;

double paths_through(const plan::Sequence& sequence) {
  double paths = 1;
  for (const plan::Item& item : sequence) {
    if (const auto* branch = std::get_if<plan::Branch>(&item.content))
      paths *= paths_through(branch->then_body) + paths_through(branch->else_body);
    if (const auto* loop = std::get_if<plan::Loop>(&item.content))
      paths *= std::pow(paths_through(loop->body), loop->trip_count);
  }
  return paths;
}

bool is_small(plan::Plan& plan) {
  int64_t work = 0;
  for (const plan::Value& value : plan.values) work += element_count(value.type.shape);
  for (const plan::Step* step : steps_of(plan)) {
    int64_t reach = 1;
    for (const auto* accesses : {&step->reads, &step->writes}) {
      for (const plan::Access& access : *accesses) {
        for (const plan::Lookup& lookup : access.lookups) reach *= lookup.extent;
      }
    }
    work += element_count(step->domain) * reach;
  }
  // Enumeration takes every path, and their number doubles with each branch on each iteration.
  return work <= 1500 && !plan.body.empty() && paths_through(plan.body) <= 64;
}

bool is_valid(const plan::Plan& plan) {
  return error_of(ErrorKind::BadInput, [&] { plan::validate(plan); }).empty();
}

/// The program's plan with one or two mistakes. Without its graph a plan is harder to refute.
plan::Plan damaged_plan(const Subject& subject, Choices& choices) {
  plan::Plan plan = compile(subject.program.graph, subject.signature(), subject.options).plan;
  plan.graph.clear();
  for (int64_t count = choices.between(1, 2); count > 0; --count) damage(plan, choices);
  return plan;
}

checker::SolverOptions without_shortcuts() {
  checker::SolverOptions options;
  options.always_z3 = true;
  // Enumeration decides a small quantified query long before Z3 would give up on it.
  options.resource_limit = 100'000;
  return options;
}

class CheckerProperty : public testing::Test {
 protected:
  checker::Report judge(const plan::Plan& plan) {
    checker::Report report = checker::check_plan(plan, solver_);
    ++verdicts_[report.verdict];
    if (report.witness) kinds_.insert(report.witness->hazard);
    return report;
  }

  void require_agreement_with_enumeration(const plan::Plan& plan) {
    const checker::Report report = judge(plan);
    const auto [hazards, broken_rules] = enumerate_hazards(plan);
    if (report.verdict == Verdict::Pass && !hazards.empty()) {
      falsified("this plan is called safe, but enumeration finds: {}\n{}", name_of(std::get<0>(*hazards.begin())),
                plan::write_json(plan));
    }
    const auto& witness = report.witness;
    if (witness && !broken_rules.contains({witness->hazard, witness->step, witness->space, witness->byte.value_or(-1)}))
      falsified("this witness is not real: {}\n{}", fuzz::describe(*witness), plan::write_json(plan));
  }

  void require_agreement_with_z3(const plan::Plan& plan) {
    const Verdict quick = judge(plan).verdict;
    const Verdict slow = checker::check_plan(plan, always_z3_).verdict;
    if (slow == Verdict::Unknown) ++verdicts_[slow];
    if (quick == slow || quick == Verdict::Unknown || slow == Verdict::Unknown) return;
    falsified("this plan is {}, but {} with --always-z3\n{}", name_of(quick), name_of(slow), plan::write_json(plan));
  }

  /// Agreement means little unless both verdicts are common, and "unknown" is not.
  void expect_a_fair_sample(size_t least_kinds) {
    const int total = verdicts_[Verdict::Pass] + verdicts_[Verdict::Fail] + verdicts_[Verdict::Unknown];
    fmt::print("{} safe, {} unsafe, {} unknown; {} kinds of hazard\n", verdicts_[Verdict::Pass],
               verdicts_[Verdict::Fail], verdicts_[Verdict::Unknown], kinds_.size());
    EXPECT_GT(verdicts_[Verdict::Pass], total / 10);
    EXPECT_GT(verdicts_[Verdict::Fail], total / 10);
    EXPECT_LT(verdicts_[Verdict::Unknown], total / 50);
    EXPECT_GE(kinds_.size(), least_kinds);
  }

 private:
  checker::Solver solver_;
  checker::Solver always_z3_{without_shortcuts()};
  std::map<Verdict, int> verdicts_;
  std::set<checker::Hazard> kinds_;
};

TEST_F(CheckerProperty, APlanCalledSafeNeverUpsetsTheSimulator) {
  const auto property = [&](const Subject& subject) {
    Choices choices = subject.choices();
    Options faulty = subject.options;
    faulty.fault = choices.one_of(kFaults).value;
    const CallData call = reference::make_arguments(subject.program, 0).to_data();
    for (const plan::Plan& plan :
         {compile(subject.program.graph, subject.signature(), faulty).plan, damaged_plan(subject, choices)}) {
      if (!is_valid(plan) || judge(plan).verdict != Verdict::Pass) continue;
      // A faulty compiler may compute a wrong index, which is reported as the program's error and is no hazard.
      std::string report = error_of(ErrorKind::Execution, [&] { sim::simulate(plan, call); });
      if (report.empty()) report = sim::report_with_forced_branches(plan, call).value_or("");
      if (!report.empty()) falsified("this plan is called safe, but: {}\n{}", report, plan::write_json(plan));
    }
  };
  if (for_all_programs(property)) expect_a_fair_sample(9);
}

TEST_F(CheckerProperty, AgreesWithEnumerationOnDamagedCompiledPlans) {
  const auto property = [&](const Subject& subject) {
    Choices choices = subject.choices();
    plan::Plan plan = damaged_plan(subject, choices);
    assume(is_valid(plan) && is_small(plan));
    require_agreement_with_enumeration(plan);
  };
  if (for_all_programs(property, {.most_statements = 6})) expect_a_fair_sample(9);
}

TEST_F(CheckerProperty, AgreesWithEnumerationOnStridedPlansWithControlFlow) {
  const auto property = [&](uint64_t seed) {
    Choices choices(seed);
    plan::Plan plan = random_plan(choices);
    if (choices.percent(30)) damage(plan, choices);
    assume(is_valid(plan));
    require_agreement_with_enumeration(plan);
    if (choices.percent(10)) require_agreement_with_z3(plan);
  };
  if (for_all_seeds(property)) expect_a_fair_sample(6);
}

TEST_F(CheckerProperty, AgreesWithEnumerationOnAnExternalPlannersPlans) {
  const auto property = [&](uint64_t seed) {
    Choices choices(seed);
    const plan::Plan plan = plan::read_json(plan::write_json(external_plan(choices)));
    require_agreement_with_enumeration(plan);
    if (choices.percent(3)) require_agreement_with_z3(plan);
  };
  if (for_all_seeds(property, 5)) expect_a_fair_sample(9);
}

TEST_F(CheckerProperty, EveryBarrierIsNeeded) {
  size_t barriers = 0;
  const auto property = [&](const Subject& subject) {
    const plan::Plan plan = compile(subject.program.graph, subject.signature(), subject.options).plan;
    bool has_dead_loop = false;
    for_each_node(subject.program.graph.body,
                  [&](const Node& node) { has_dead_loop |= node.op == Op::For && node.args[0].integer() == 0; });
    assume(!has_dead_loop);
    for (const plan::Plan& lacking : without_each_barrier(plan)) {
      ++barriers;
      if (judge(lacking).verdict != Verdict::Fail)
        falsified("this plan lacks a barrier, but is not unsafe\n{}", plan::print_kernels(lacking));
    }
  };
  if (for_all_programs(property)) {
    EXPECT_GT(barriers, 10);
  }
}

TEST_F(CheckerProperty, AgreesWithItselfWhenEveryQueryGoesToZ3) {
  const auto property = [&](const Subject& subject) {
    Choices choices = subject.choices();
    plan::Plan plan = choices.percent(70) ? damaged_plan(subject, choices)
                                          : compile(subject.program.graph, subject.signature(), subject.options).plan;
    assume(is_valid(plan) && is_small(plan));
    require_agreement_with_z3(plan);
  };
  if (for_all_programs(property, {.share = 0.2, .most_statements = 6})) expect_a_fair_sample(5);
}

}  // namespace
}  // namespace fuseproof::test
