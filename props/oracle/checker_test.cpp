#include <algorithm>
#include <fstream>
#include <set>

#include "compiler/plan/validate.h"
#include "oracle/sim/simulator.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using plan::ValueId;

/// "safe", or the verdict and why.
std::string verdict_on(const plan::Plan& plan, const checker::SolverOptions& options = {}) {
  plan::validate(plan);
  checker::Solver solver(options);
  const checker::Report report = checker::check_plan(plan, solver);
  if (report.verdict == Verdict::Pass) return "safe";
  return report.witness ? fuzz::describe(*report.witness) : "unknown: " + report.unknown_because;
}

/// A plan that no compiler of ours made. It has no kernels and no graph.
struct HandMadePlan {
  plan::Plan plan;
  plan::SpaceId arena = plan.spaces.add({"arena", plan::SpaceKind::Arena, 256, 256, {}});

  ValueId value(const std::string& name, int64_t offset, const Shape& shape = {16}, const Strides& strides = {1}) {
    return plan.values.add({name, 0, arena, offset, {DType::F32, shape, strides}});
  }
  static plan::Access whole(ValueId value) { return {value, std::nullopt, std::nullopt}; }
  static plan::Access in_order(ValueId value) { return {value, std::vector{Affine(0, {1})}, std::nullopt}; }
  static plan::Item step(const std::string& name, std::vector<plan::Access> reads, std::vector<plan::Access> writes) {
    return {plan::Step{name, {}, {16}, 0, std::move(reads), std::move(writes), std::nullopt}};
  }
};

/// state = init; repeat { product = f(state, weights); scratch = g(product); state = h(state, scratch) }
plan::Plan loop_that_carries_a_buffer(int64_t scratch_offset, int64_t trip_count) {
  HandMadePlan made;
  const ValueId weights = made.value("weights", 64);
  const ValueId product = made.value("product", 128);
  const ValueId scratch = made.value("scratch", scratch_offset);
  const plan::Carried state{made.value("initial", 0), made.value("state", 0), made.value("next", 0),
                            made.value("final", 0)};
  const auto whole = HandMadePlan::whole;
  const auto in_order = HandMadePlan::in_order;
  const plan::Sequence body = {
      HandMadePlan::step("f", {whole(state.param), whole(weights)}, {whole(product)}),
      HandMadePlan::step("g", {whole(product)}, {whole(scratch)}),
      HandMadePlan::step("h", {in_order(state.param), whole(scratch)}, {in_order(state.next)})};
  made.plan.body = {HandMadePlan::step("init", {}, {whole(state.initial), whole(weights)}),
                    {plan::Loop{"rnn", trip_count, std::nullopt, {state}, body}}};
  made.plan.at_exit = {state.result};
  return made.plan;
}

TEST(MemoryPlan, ALoopThatCarriesABufferIsSafe) {
  EXPECT_EQ(verdict_on(loop_that_carries_a_buffer(192, 1000)), "safe");
}

TEST(MemoryPlan, ReuseThatOnlyTheNextIterationCanSeeIsUnsafe) {
  // In text order the weights are dead once f has read them.
  EXPECT_EQ(verdict_on(loop_that_carries_a_buffer(64, 1)), "safe");
  EXPECT_TRUE(contains(
      verdict_on(loop_that_carries_a_buffer(64, 2)),
      "provenance (overwritten): f reads weights on iteration 1 of rnn, but g on iteration 0 of rnn has written "
      "scratch over it at arena+"));
}

TEST(MemoryPlan, ACarriedBufferMustKeepItsPlace) {
  plan::Plan plan = loop_that_carries_a_buffer(192, 3);
  plan.values[std::get<plan::Loop>(plan.body[1].content).carried[0].next].offset = 128;
  EXPECT_TRUE(contains(verdict_on(plan), "placement (misplaced): the loop rnn carries a value without a copy"));
}

TEST(MemoryPlan, InterleavedValuesDoNotOverlap) {
  const auto with_second_at = [](int64_t offset) {
    HandMadePlan made;
    const ValueId even = made.value("even", 0, {16}, {2});
    const ValueId other = made.value("other", offset, {16}, {2});
    made.plan.body = {HandMadePlan::step("a", {}, {HandMadePlan::whole(even)}),
                      HandMadePlan::step("b", {}, {HandMadePlan::whole(other)})};
    made.plan.at_exit = {even};
    return verdict_on(made.plan);
  };
  EXPECT_EQ(with_second_at(4), "safe");
  EXPECT_TRUE(contains(with_second_at(120), "b has written other over it at arena+120"));
}

TEST(MemoryPlan, AValueFromOneBranchIsUnwrittenOnTheOther) {
  HandMadePlan made;
  const ValueId value = made.value("v", 0);
  made.plan.body = {
      {plan::Branch{"b", std::nullopt, 0, {HandMadePlan::step("a", {}, {HandMadePlan::whole(value)})}, {}, {}}}};
  made.plan.at_exit = {value};
  EXPECT_TRUE(contains(verdict_on(made.plan), "nothing has written it when b is not taken"));
}

TEST(MemoryPlan, ABlankValueHoldsOnlyThePartsThatWereWritten) {
  const auto with_second_half_at = [](int64_t offset) {
    HandMadePlan made;
    const ValueId blank = made.value("blank", 0, {32});
    const ValueId half = made.value("half", 0, {32});
    const ValueId full = made.value("full", 0, {32});
    made.plan.values[blank].is_blank = true;
    made.plan.body = {HandMadePlan::step("a", {}, {{half, std::vector{Affine(0, {1})}, blank}}),
                      HandMadePlan::step("b", {}, {{full, std::vector{Affine(offset, {1})}, half}})};
    made.plan.at_exit = {full};
    return verdict_on(made.plan);
  };
  EXPECT_EQ(with_second_half_at(16), "safe");
  EXPECT_TRUE(contains(with_second_half_at(15), "at exit the caller reads full, but nothing has written arena+124"));
}

/// A step that writes `extents` elements, at `index`, into what was `before`.
plan::Item fill(ValueId before, ValueId after, const Affine& index, const Shape& extents) {
  return {plan::Step{
      fmt::format("fill{}", index_of(after)), {}, extents, 0, {}, {{after, std::vector{index}, before}}, std::nullopt}};
}

TEST(MemoryPlan, TwoPartsOfHalfTheSizeFillAValueJustIfTheyDoNotOverlap) {
  std::map<Shape, std::set<int64_t>> parts;  // By offset and strides.
  for (int64_t offset = 0; offset < 12; ++offset) {
    for (const Strides& strides : {Strides{6, 1}, Strides{3, 1}, Strides{6, 2}, Strides{1, 4}, Strides{5, 1}}) {
      std::set<int64_t> elements;
      for (int64_t i = 0; i < 6; ++i) elements.insert(offset + (i / 3 * strides[0]) + (i % 3 * strides[1]));
      if (*elements.rbegin() < 12) parts[{offset, strides[0], strides[1]}] = elements;
    }
  }
  int filled = 0;
  for (const auto& [a, in_a] : parts) {
    for (const auto& [b, in_b] : parts) {
      HandMadePlan made;
      const ValueId blank = made.value("blank", 8, {2, 6}, {6, 1});
      const ValueId half = made.value("half", 8, {2, 6}, {6, 1});
      const ValueId full = made.value("full", 8, {2, 6}, {6, 1});
      made.plan.values[blank].is_blank = true;
      made.plan.body = {fill(blank, half, Affine(a[0], {a[1], a[2]}), {2, 3}),
                        fill(half, full, Affine(b[0], {b[1], b[2]}), {2, 3})};
      made.plan.at_exit = {full};
      const bool is_full = std::ranges::find_first_of(in_a, in_b) == in_a.end();
      filled += is_full ? 1 : 0;
      EXPECT_TRUE(contains(verdict_on(made.plan), is_full ? "safe" : "nothing has written"));
    }
  }
  EXPECT_GE(filled, 8);
}

TEST(MemoryPlan, APartThatOneArmFillsIsNotFilledInTheOther) {
  const auto with_else_at = [](int64_t offset) {
    HandMadePlan made;
    const auto version = [&](const std::string& name) { return made.value(name, 0, {12}); };
    const ValueId blank = version("blank");
    const ValueId first = version("first");
    const ValueId taken = version("taken");
    const ValueId other = version("other");
    made.plan.values[blank].is_blank = true;
    const auto arm = [&](ValueId result, int64_t at) {
      return plan::Sequence{fill(first, result, Affine(at, {1}), {4}),
                            {plan::Step{"read", {}, {8}, 0, {HandMadePlan::in_order(result)}, {}, std::nullopt}}};
    };
    made.plan.body = {fill(blank, first, Affine(0, {1}), {4}),
                      {plan::Branch{"b", std::nullopt, 0, arm(taken, 4), arm(other, offset), {}}}};
    return verdict_on(made.plan);
  };
  EXPECT_EQ(with_else_at(4), "safe");
  EXPECT_TRUE(contains(with_else_at(8), "reads other when b is not taken, but nothing has written"));
}

TEST(MemoryPlan, AnUpdateNeedsOnlyTheElementsThatItKeeps) {
  const auto with_intruder_at = [](int64_t offset) {
    HandMadePlan made;
    const ValueId old = made.value("old", 0);
    const ValueId next = made.value("next", 0);
    made.plan.body = {HandMadePlan::step("a", {}, {HandMadePlan::whole(old)}),
                      HandMadePlan::step("b", {}, {HandMadePlan::whole(made.value("intruder", offset, {4}))}),
                      fill(old, next, Affine(0, {1}), {8})};
    made.plan.at_exit = {next};
    return verdict_on(made.plan);
  };
  EXPECT_EQ(with_intruder_at(16), "safe");
  EXPECT_TRUE(contains(with_intruder_at(20), "b has written intruder over it at arena+3"));
}

TEST(MemoryPlan, NoWitnessRestsOnPartsThatDependOnThePath) {
  HandMadePlan made;
  const auto version = [&](const std::string& name) { return made.value(name, 0, {12}); };
  const ValueId blank = version("blank");
  const plan::Phi phi{version("either"), version("left"), version("right")};
  made.plan.values[blank].is_blank = true;
  // Neither arm fills the part that the intruder lands on.
  made.plan.body = {{plan::Branch{"b",
                                  std::nullopt,
                                  0,
                                  {fill(blank, phi.then_value, Affine(0, {1}), {4})},
                                  {fill(blank, phi.else_value, Affine(4, {1}), {4})},
                                  {phi}}},
                    HandMadePlan::step("a", {}, {HandMadePlan::whole(made.value("intruder", 32, {4}))}),
                    fill(phi.result, version("last"), Affine(0, {1}), {8})};
  EXPECT_TRUE(contains(verdict_on(made.plan), "unknown: the arms of b each fill a part"));
}

TEST(MemoryPlan, ATensorOfAWiderDtypeMustBeAlignedForIt) {
  const auto printed_at = [](int64_t offset) {
    HandMadePlan made;
    const ValueId value = made.value("v", offset);
    made.plan.body = {HandMadePlan::step("a", {}, {HandMadePlan::whole(value)}),
                      {plan::Print{1, {value, 0, TensorType::contiguous(DType::F64, {8})}}}};
    return verdict_on(made.plan);
  };
  EXPECT_EQ(printed_at(8), "safe");
  EXPECT_TRUE(contains(printed_at(4), "takes v for f64, for which it is not aligned"));
}

TEST(MemoryPlan, ManySpacesAreOverCapacityOnlyIfNoOrderCanFit) {
  const auto within = [](int64_t capacity) {
    plan::Plan plan;
    for (int64_t alignment : {64, 4}) {
      for (int i = 0; i < 10; ++i)
        plan.spaces.add({"s", plan::SpaceKind::Arena, alignment == 4 ? 4 : 60, alignment, {}});
    }
    plan.capacities[Tier::Dram] = capacity;
    return verdict_on(plan);
  };
  EXPECT_EQ(within(676), "safe");
  // With each small space in the padding of a large one they would fit.
  EXPECT_TRUE(contains(within(640), "unknown: as they are listed"));
  EXPECT_TRUE(contains(within(639), "over capacity"));
}

TEST(Scatter, ThreadsThatShareAColumnRaceWhateverTheIndicesAre) {
  plan::Plan plan =
      compile_text("graph(%x: f32[8, 3], %i: i64[4], %v: f32[4, 3]) { index_add_(%x, 0, %i, %v) return }").plan;
  EXPECT_EQ(verdict_on(plan), "safe");
  kernel::Kernel& kernel = kernel_of(*steps_of(plan)[0]);
  kernel::Body& owner = statements_of<kernel::Split>(kernel).front()->body;
  const auto loop = std::get<kernel::For>(owner[0].content);
  kernel.thread_vars.push_back(loop.var);
  owner = loop.body;
  EXPECT_TRUE(contains(verdict_on(plan), "races (race)"));
}

TEST(Operands, APrintMustShowTheRightVersionInTheRightBlock) {
  const plan::Plan plan = compile_text("graph(%x: f32[2], %p: bool[]) { if %p { print(%x) } return }").plan;
  plan::Plan moved = plan;
  auto& branch = std::get<plan::Branch>(moved.body[0].content);
  std::swap(branch.then_body, branch.else_body);
  EXPECT_TRUE(contains(verdict_on(moved), "of %x in the then of @0"));
  moved.body.clear();
  EXPECT_TRUE(contains(verdict_on(moved), "the plan does not print"));
}

/// One kernel of two blocks, with vector loads, shuffles, shared memory and a barrier.
class DamagedKernel : public testing::Test {
 protected:
  static constexpr const char* kText = "graph(%x: f32[3, 512]) { %s = sum(%x, [1]) return %s }";

  void expect_reports(const std::string& by_checker, const std::string& by_simulator) {
    EXPECT_TRUE(contains(verdict_on(plan), by_checker));
    const CallData call = reference::make_arguments(program_of(kText), 0).to_data();
    EXPECT_TRUE(contains(error_of(ErrorKind::Execution, [&] { sim::simulate(plan, call); }), by_simulator));
  }
  kernel::Transfer& transfer(kernel::BufferKind kind, bool is_store) {
    const auto all = statements_of<kernel::Transfer>(kernel);
    return **std::ranges::find_if(
        all, [&](const kernel::Transfer* t) { return t->buffer.kind == kind && t->is_store == is_store; });
  }
  template <class Statement>
  void run_in_one_thread_only() {
    kernel::Statement& statement = *std::ranges::find_if(
        kernel.body, [](const kernel::Statement& s) { return std::holds_alternative<Statement>(s.content); });
    kernel.body.push_back({kernel::Split{kernel.flatten(kernel.thread_vars), {}, {statement}}});
  }

  plan::Plan plan = compile_text(kText).plan;
  kernel::Kernel& kernel = kernel_of(*steps_of(plan)[0]);
};

TEST_F(DamagedKernel, IsSafeUntilDamaged) { EXPECT_EQ(verdict_on(plan), "safe"); }

TEST_F(DamagedKernel, NoBarrier) {
  std::erase_if(kernel.body,
                [](const kernel::Statement& s) { return std::holds_alternative<kernel::Barrier>(s.content); });
  expect_reports("races (race): in k0 (line 1), at shared+", "race: ");
}

TEST_F(DamagedKernel, ABarrierThatOneThreadReaches) {
  run_in_one_thread_only<kernel::Barrier>();
  expect_reports("reaches a barrier, but thread", "divergent barrier");
}

TEST_F(DamagedKernel, AShuffleThatOneThreadReaches) {
  run_in_one_thread_only<kernel::Shuffle>();
  expect_reports("reaches a shuffle, but thread", "divergent shuffle");
}

TEST_F(DamagedKernel, ALoadPastTheEnd) {
  transfer(kernel::BufferKind::Read, false).index += Affine(4);
  expect_reports("placement (out of bounds)", "out of bounds");
}

TEST_F(DamagedKernel, AMisalignedVector) {
  transfer(kernel::BufferKind::Read, false).index = Affine(1);
  expect_reports("placement (misaligned)", "misaligned");
}

TEST_F(DamagedKernel, SharedMemoryThatNobodyStored) {
  kernel.shared.buffers[0].elements *= 2;
  kernel.shared.bytes *= 2;
  transfer(kernel::BufferKind::Shared, false).index += Affine(2);
  expect_reports("provenance (unwritten)", "unwritten read");
}

TEST_F(DamagedKernel, ADroppedStore) {
  for (kernel::Body* body : bodies_of(kernel)) {
    std::erase_if(*body, [](const kernel::Statement& s) {
      const auto* store = std::get_if<kernel::Transfer>(&s.content);
      return store != nullptr && store->buffer.kind == kernel::BufferKind::Write;
    });
  }
  expect_reports("provenance (partial write)", "at exit the caller reads element 0 of %s");
}

TEST_F(DamagedKernel, TooMuchSharedMemory) {
  kernel.shared.bytes = kernel::kMaxSharedBytes + 1;
  expect_reports("placement (over capacity)", "over capacity");
}

TEST(Operands, AStepMustReadWhatTheGraphNeeds) {
  const auto graph = [](const std::string& body) { return "graph(%x: f32[8], %z: f32[8]) { " + body + " return %y }"; };
  const std::string source = "%v = slice(%x, 0, 0, 4) %n = neg(%v) %y = slice(%n, 0, 1, 3)";
  const std::vector<std::pair<std::string, std::string>> others = {
      {"%v = slice(%x, 0, 4, 8) %n = neg(%v) %y = slice(%n, 0, 1, 3)", "must read %x[d0 + 4], but reads %x[d0]"},
      {"%v = slice(%z, 0, 0, 4) %n = neg(%v) %y = slice(%n, 0, 1, 3)", "must read %z[d0], but reads none of it"},
      {"%v = slice(%x, 0, 0, 4) %n = neg(%v) %y = slice(%n, 0, 2, 4)",
       "result 0 is f32[2] with strides [1] at element 2 of %n"},
      {source + " copy_(%x, %z)", "the caller's storage must hold %x@3 at exit"},
      {"copy_(%x, %z) " + source, "must read %x@0[d0]"},
  };
  plan::Plan plan = compile_text(graph(source)).plan;
  EXPECT_EQ(verdict_on(plan), "safe");
  for (const auto& [body, message] : others) {
    plan.graph = graph(body);
    EXPECT_TRUE(contains(verdict_on(plan), message));
  }
}

/// Its two rows share registers, and only the solver can tell that this is safe.
plan::Plan softmax_plan(int64_t size) {
  return compile_text(fmt::format("graph(%x: f32[{}, 1024]) {{ %y = softmax(%x, -1) return %y }}", size * 4)).plan;
}

TEST(Solver, GivingUpIsNeverSafe) {
  checker::SolverOptions starved;
  starved.resource_limit = 1;
  starved.enumeration_budget = 0;
  EXPECT_TRUE(contains(verdict_on(softmax_plan(64), starved), "unknown: the solver gave up"));
  starved.enumeration_budget = checker::SolverOptions{}.enumeration_budget;
  EXPECT_EQ(verdict_on(softmax_plan(64), starved), "safe");
}

TEST(Solver, AProofNeedsNoMoreWorkForALargerTensor) {
  // Z3 counts its own steps, which unlike time is the same on a busy machine.
  checker::SolverOptions frugal;
  frugal.resource_limit = 10'000;
  frugal.enumeration_budget = 0;
  for (int64_t size : {64, 4096, 65536}) {
    EXPECT_EQ(verdict_on(compile_text(row_sum_program(size)).plan, frugal), "safe") << size;
    EXPECT_EQ(verdict_on(softmax_plan(size), frugal), "safe") << size;
  }
}

TEST(Solver, DumpsEachQueryAsSmtLib) {
  const ScratchFolder folder;
  checker::SolverOptions options;
  options.dump_folder = folder.path();
  EXPECT_EQ(verdict_on(softmax_plan(64), options), "safe");
  std::stringstream text;
  text << std::ifstream(folder.path() / "0001-chip-store-between.smt2").rdbuf();
  EXPECT_TRUE(contains(text.str(), "(check-sat)"));
}

}  // namespace
}  // namespace fuseproof::test
