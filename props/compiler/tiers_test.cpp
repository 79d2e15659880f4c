#include <algorithm>

#include "compiler/ir/printer.h"
#include "compiler/passes/rewriter.h"
#include "compiler/runtime/executor.h"
#include "compiler/tiers/policies.h"
#include "fuzz/builtin/host_driver.h"
#include "fuzz/cases/setup.h"
#include "oracle/sim/simulator.h"
#include "props/matchers.h"
#include "props/property.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

/// Four kernels. The three intermediates take 256 bytes each, and %a is a fork.
constexpr const char* kDiamond = R"(graph(%x: f32[8, 8], %w: f32[8, 8]) {
  %a = matmul(%x, %w)
  %b = matmul(%a, %w)
  %c = matmul(%w, %a)
  %d = matmul(%b, %c)
  return %d
})";

Options with_l1(int64_t bytes, Policy policy = Policy::Auto) {
  Options options;
  options.device.l1_bytes = bytes;
  options.policy = policy;
  return options;
}

TEST(JoinGreedy, OrdersAndChoosesAsInTheWorkedExample) {
  const std::vector<JoinOperand> abc = {{2, 8}, {3, 7}, {1, 9}};
  const auto chosen = [&](int64_t budget) {
    const JoinChoice choice = choose_at_join(abc, 4, budget);
    std::string names;
    for (size_t operand : choice.operands) names += static_cast<char>('A' + operand);
    return names + (choice.keeps_result ? "D" : "");
  };
  EXPECT_EQ(chosen(11), "CABD");
  EXPECT_EQ(chosen(10), "ABD");
  EXPECT_EQ(chosen(9), "BD");
}

TEST(Tiers, OnlyAutoAndExactKeepAFork) {
  const auto moved = [](Policy policy) { return checked_statistics(kDiamond, with_l1(800, policy)).dram_bytes / 256; };
  EXPECT_EQ(moved(Policy::Dram), 12);
  EXPECT_EQ(moved(Policy::DepthFirst), 10);
  EXPECT_EQ(moved(Policy::JoinGreedy), 8);
  EXPECT_EQ(moved(Policy::Auto), 5);
  EXPECT_EQ(moved(Policy::Exact), 5);
}

TEST(Tiers, TheSimulatorCountsEachTier) {
  const plan::Plan plan = compile_text(kDiamond, with_l1(800)).plan;
  const sim::Simulation run = sim::simulate(plan, reference::make_arguments(program_of(kDiamond), 0).to_data());
  EXPECT_EQ(run.dram_bytes, 5 * 256);
  EXPECT_EQ(run.l1_bytes, 7 * 256);
  EXPECT_EQ(statistics_of(plan).l1_bytes, run.l1_bytes);
}

TEST(Tiers, APinHoldsOrIsExplained) {
  Options options = with_l1(800);
  options.pins = {{"a", Tier::Dram}};
  EXPECT_EQ(checked_statistics(kDiamond, options).l1_bytes, 4 * 256);
  options = with_l1(300, Policy::Dram);
  options.pins = {{"a", Tier::L1}};
  EXPECT_EQ(checked_statistics(kDiamond, options).l1_bytes, 3 * 256);

  const auto refusal = [&](std::map<std::string, Tier> pins) {
    options.pins = std::move(pins);
    return error_of(ErrorKind::BadInput, [&] { compile_text(kDiamond, options); });
  };
  EXPECT_TRUE(contains(refusal({{"b", Tier::L1}, {"c", Tier::L1}}),
                       "4:1: %b and %c cannot be in L1: they take 512 bytes at once, and --l1 is 300"));
  EXPECT_TRUE(contains(refusal({{"d", Tier::L1}}), "%d cannot be in L1: it lies in a result"));
  EXPECT_TRUE(contains(refusal({{"e", Tier::L1}}), "no value %e"));
}

TEST(Tiers, ACopyServesOneReader) {
  Options options = with_l1(300, Policy::Dram);
  options.copies = {{"a", "c"}};
  const Statistics statistics = checked_statistics(kDiamond, options);
  EXPECT_EQ(statistics.kernels, 5);
  EXPECT_EQ(statistics.l1_bytes, 2 * 256);
  options.copies = {{"a", "d"}};
  EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { compile_text(kDiamond, options); }), "no kernel reads %a"));
}

TEST(Tiers, AnyPinOrCopyIsRefusedOrKeepsTheResult) {
  int accepted = 0;
  int tried = 0;
  const bool is_complete = for_all_programs(
      [&](const Subject& subject) {
        fuzz::Choices choices = subject.choices();
        const Function& graph = subject.program.graph;
        std::vector<std::pair<std::string, std::string>> edges;
        for_each_node(graph.body, [&](Node node) {
          for_each_operand(node, [&](ValueId operand) {
            edges.emplace_back(graph.values[operand].name, std::to_string(node.loc.line));
          });
        });
        assume(!edges.empty());
        Options options = subject.options;
        options.device.l1_bytes = 8192;
        if (choices.percent(50)) options.copies = {choices.one_of(edges)};
        if (choices.percent(70)) options.pins[choices.one_of(edges).first] = Tier::L1;
        ++tried;
        fuzz::Outcome outcome;
        if (!error_of(ErrorKind::BadInput, [&] {
               outcome = check_text(print_program(subject.program), options);
             }).empty())
          return;
        ++accepted;
        if (!outcome.alarms.empty()) falsified("with{}: {}", to_flags(options), outcome.alarms[0].message);
      },
      {.share = 0.5});
  if (is_complete) {
    EXPECT_GT(accepted, tried / 5);
  }
}

TEST(Tiers, TheExecutorKeepsL1InAPersistingWindow) {
  const plan::Plan plan = compile_text(kDiamond, with_l1(800)).plan;
  runtime::Device device(fuzz::host_driver(), {});
  runtime::Executor executor(device, plan);
  executor.run(reference::make_arguments(program_of(kDiamond), 0).to_data());
  EXPECT_EQ(fuzz::bytes_kept_in_l2(), 768);
  executor.close();
  EXPECT_EQ(fuzz::bytes_kept_in_l2(), 0);
}

TierProblem random_problem(uint64_t seed) {
  fuzz::Choices choices(seed);
  TierProblem problem;
  problem.budget = 32 * choices.between(2, 6);
  problem.ticks.resize(5);
  for (size_t tick = 0; tick + 1 < problem.ticks.size(); ++tick) {
    TierProblem::Buffer buffer{32 * choices.between(1, 4), {tick}};
    for (size_t reader = tick + 1; reader < problem.ticks.size(); ++reader) {
      if (!choices.percent(40)) continue;
      buffer.uses.push_back(reader);
      problem.ticks[reader].after.push_back(tick);
    }
    problem.traffic.by_buffer[tick] = buffer.saving = buffer.bytes * std::ssize(buffer.uses);
    problem.buffers.push_back(buffer);
  }
  return problem;
}

/// Tries DRAM and every offset for each buffer that has no place yet.
int64_t least_traffic(const TierProblem& problem, TierChoice choice) {
  const size_t next = choice.offsets.size();
  if (next == problem.buffers.size()) return dram_bytes_of(problem.traffic, choice);
  const auto lives = lives_in(problem, choice.order);
  choice.offsets.emplace_back();
  int64_t least = least_traffic(problem, choice);
  for (int64_t offset = 0; offset + problem.buffers[next].bytes <= problem.budget; offset += 32) {
    bool is_free = true;
    for (size_t b = 0; b < next; ++b) {
      const std::optional<int64_t>& other = choice.offsets[b];
      is_free &= !other || lives[b].second < lives[next].first || lives[next].second < lives[b].first ||
                 *other + problem.buffers[b].bytes <= offset || offset + problem.buffers[next].bytes <= *other;
    }
    choice.offsets[next] = offset;
    if (is_free) least = std::min(least, least_traffic(problem, choice));
  }
  return least;
}

TEST(Tiers, ExactAgreesWithEnumeration) {
  for_all_seeds(
      [](uint64_t seed) {
        const TierProblem problem = random_problem(seed);
        int64_t least = INT64_MAX;
        TickOrder order = given_order(problem);
        for (bool has_next = true; has_next; has_next = std::ranges::next_permutation(order).found) {
          const auto can_run = [&](size_t tick) {
            return std::ranges::all_of(problem.ticks[tick].after, [&](size_t earlier) {
              return std::ranges::find(order, earlier) < std::ranges::find(order, tick);
            });
          };
          if (std::ranges::all_of(order, can_run)) least = std::min(least, least_traffic(problem, {order, {}}));
        }
        // From nothing, since the search that it usually starts from is seldom beaten.
        const std::optional<TierChoice> best = best_tiers(problem, std::nullopt);
        if (!best || dram_bytes_of(problem.traffic, *best) != least)
          falsified("exact does not find the optimum, {}", least);
      },
      0.1);
}

}  // namespace
}  // namespace fuseproof::test
