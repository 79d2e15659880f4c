#include "fuzz/campaign/campaign.h"

#include <algorithm>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/reports/statistics.h"
#include "fuzz/campaign/records.h"
#include "fuzz/generate/validity.h"
#include "fuzz/generate/variations.h"
#include "oracle/sim/simulator.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

fuzz::Summary campaign(Fault fault, fuzz::Checks checks = {}) {
  fuzz::CampaignSettings settings;
  settings.cases = fault == Fault::None ? 2000 : 5000;
  settings.setup.options.fault = fault;
  settings.setup.checks = checks;
  settings.reduces = false;
  if (fault != Fault::None) settings.max_findings = 1;
  return fuzz::run_campaign(settings);
}

std::string first_alarm(const fuzz::Summary& summary) {
  return summary.findings.empty() ? "none" : std::string(name_of(summary.findings[0].failure.alarms[0].oracle));
}

TEST(Campaign, IsCleanWithoutAFault) {
  const fuzz::Summary summary = campaign(Fault::None);
  EXPECT_EQ(summary.totals.cases, 2000);
  EXPECT_EQ(first_alarm(summary), "none");
  EXPECT_LT(summary.totals.unknown_count(), 100);
  EXPECT_GT(summary.totals.checked, 1800);
  EXPECT_LT(summary.totals.undecided_in("exact"), 0.02);
  EXPECT_LT(summary.totals.undecided_in("other"), 0.10);
  EXPECT_EQ(summary.totals.cases_by_scheduler.size(), 12);
  for (const auto& [scheduler, cases] : summary.totals.cases_by_scheduler) EXPECT_GE(cases, 20) << scheduler;
  EXPECT_GE(summary.totals.cases_by_feature.at("mutation through a view or an input"), 800);
  EXPECT_GE(summary.totals.cases_by_feature.at("inputs that share storage"), 300);
  EXPECT_GE(summary.totals.cases_by_feature.at("control flow"), 300);
  EXPECT_GE(summary.totals.cases_by_feature.at("custom operators"), 200);
  EXPECT_EQ(summary.totals.cases_by_recipe.size(), 22);
  for (const Named<Pass>& pass : kPasses) {
    if (pass.value != Pass::Reuse && pass.value != Pass::OnChipReuse) {
      EXPECT_GT(summary.totals.rewrites.at(std::string(pass.name)), 0) << pass.name;
    }
  }
}

TEST(Campaign, CountsEveryUnknownCaseButKeepsFew) {
  fuzz::Totals totals;
  const fuzz::Case drawn = case_of(1);
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    const std::string reason = seed < 2999 ? fmt::format("line {0}: %v{0} is undecided", seed) : "no answer from Z3";
    totals += fuzz::totals_of(seed, drawn, {{}, reason}, {});
  }
  EXPECT_EQ(totals.unknown_count(), 3000);
  EXPECT_EQ(totals.unknown_reasons.at("is undecided"), 2999);
  EXPECT_EQ(totals.checked, 0);
  ASSERT_EQ(totals.unknown.size(), 1001);
  EXPECT_EQ(totals.unknown.back().seed, 2999);
}

TEST(Campaign, ReadsProgressThatHasNoCountsOfCheckedAndUnknownCases) {
  const fuzz::Totals totals = fuzz::decode_progress(R"({"format": "fuseproof-progress", "version": 1, "identity": "x",
    "seconds": 1, "findings": [], "totals": {"cases": 9, "unknown": [{"seed": 4, "reason": "too hard"}],
    "undecided": {}, "cases_by_scheduler": {}, "cases_by_feature": {}, "cases_by_recipe": {}, "rewrites": {},
    "refusals": {"no": 2}}})")
                                  .totals;
  EXPECT_EQ(totals.unknown_count(), 1);
  EXPECT_EQ(totals.checked, 6);
}

TEST(Campaign, IsCleanOnCudaHost) {
  fuzz::CampaignSettings settings;
  settings.cases = 100;
  settings.setup.target = {"cuda-host"};
  const fuzz::Summary summary = fuzz::run_campaign(settings);
  EXPECT_EQ(first_alarm(summary), "none");
  EXPECT_GT(summary.totals.checked, 85);
}

TEST(Faults, TheCheckerAloneFindsEach) {
  for (const Named<Fault>& fault : kFaults)
    EXPECT_EQ(first_alarm(campaign(fault.value, {.prove = true, .run = false})), "checker") << fault.name;
}

TEST(Faults, RunningAloneFindsEachToo) {
  const std::set memory_faults = {Fault::EarlyFree, Fault::InPlaceTransposed, Fault::MissingBarrier};
  for (const Named<Fault>& fault : kFaults) {
    const std::string alarm = first_alarm(campaign(fault.value, {.prove = false, .run = true}));
    EXPECT_TRUE(alarm == "simulator" || (alarm == "comparison" && !memory_faults.contains(fault.value)))
        << fault.name << ": " << alarm;
  }
}

TEST(Faults, TheSimulatorConfirmsAWitnessOnABranchThatTheDataDoNotTake) {
  Options options;
  options.fault = Fault::MissingBarrier;
  const fuzz::Outcome outcome =
      check_text("graph(%x: f32[4096]) { %p = tensor(false) if %p { %s = sum(%x) print(%s) } return }", options);
  ASSERT_EQ(outcome.alarms.size(), 2);
  EXPECT_TRUE(contains(outcome.alarms[1].message, "with the branches forced (taken: @1), race: "));
}

TEST(Faults, ANarrowAccumulatorGivesAWrongResult) {
  EXPECT_EQ(first_alarm(campaign(Fault::F16Accumulation, {.prove = false, .run = true})), "comparison");
}

TEST(Generator, ReachesEveryOperatorAndPrintsWhatItParses) {
  std::set<Op> seen;
  for (uint64_t seed = 0; seed < 6000; ++seed) {
    const fuzz::Case drawn = case_of(seed);
    ASSERT_EQ(print_program(drawn.program), drawn.text);
    for (const Function* function : {&drawn.program.graph, drawn.program.calls.data()}) {
      for_each_node(function->body, [&](const Node& node) { seen.insert(node.op); });
    }
  }
  for (const OpInfo& info : all_ops())
    EXPECT_EQ(seen.contains(info.op), fuzz::Capabilities::of_our_compiler().takes(info.op) ||
                                          fuzz::Capabilities::of_our_compiler().takes(info.op, true))
        << info.name;
}

TEST(Generator, ALongProgramWithLoopsReadsOnlyItsParametersAndRecentValues) {
  fuzz::Choices choices(313);
  const Function graph = fuzz::generate(choices, {4000}).program.graph;
  size_t loops = 0;
  for (const Node& node : std::span(graph.body.nodes).last(graph.body.nodes.size() / 4)) {
    loops += node.op == Op::For ? 1 : 0;
    for (ValueId operand : node.operands())
      EXPECT_TRUE(index_of(operand) < graph.body.params.size() || index_of(operand) > graph.values.size() / 3);
  }
  EXPECT_GT(loops, 0);
}

TEST(Generator, AnyBytesGiveAValidProgram) {
  for (int byte : {0, 1, 127, 255}) {
    const std::vector<uint8_t> bytes(300, static_cast<uint8_t>(byte));
    const fuzz::Case drawn = fuzz::generate(bytes);
    EXPECT_EQ(check_text(drawn.text, drawn.options).verdict(), Verdict::Pass) << drawn.text;
  }
}

TEST(Statistics, DramBytesAreWhatTheSimulatorCounts) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const fuzz::Case drawn = case_of(seed);
    plan::Plan plan = plan_of(drawn);
    const int64_t counted = sim::simulate(plan, reference::make_arguments(drawn.program, 0).to_data()).dram_bytes;
    // The figure takes the dearer of two branches, and indices that all differ.
    if (contains(plan.graph, "if %") ||
        std::ranges::any_of(steps_of(plan), [](const plan::Step* step) { return has_lookups(*step); })) {
      ASSERT_GE(statistics_of(plan).dram_bytes, counted) << drawn.text;
    } else {
      ASSERT_EQ(statistics_of(plan).dram_bytes, counted) << drawn.text;
    }
  }
}

TEST(Generator, RejectsANumberThatPutsAViewOutOfRangeInALoopThatNeverRuns) {
  const auto is_kept_with = [](int offset) {
    return fuzz::decided_results(program_of(fmt::format(R"(inputs {{ %x = ones([2]) return %x, {} }}
        graph(%x, %k: int) {{
          %y = for %i in 0 with (%c = %x) {{ %v = as_strided(%x, [2], [0], %k) %s = add(%c, %v) yield %s }}
          return %y
        }})",
                                                        offset)))
        .has_value();
  };
  EXPECT_TRUE(is_kept_with(1));
  EXPECT_FALSE(is_kept_with(2));
}

TEST(Generator, DoesNotVaryAProgramWhoseInputsAreAnError) {
  const Program program = parse_program(
      "inputs { %a = ones([6]) %x = as_strided(%a, [6], [1], 1) return %x } graph(%x) { %y = neg(%x) return %y }");
  for (uint64_t seed = 0; seed < 10; ++seed) {
    fuzz::Choices choices(seed);
    EXPECT_FALSE(fuzz::with_changing_size(program, choices));
  }
}

}  // namespace
}  // namespace fuseproof::test
