// What the compiler makes of writes. Being safe by doing nothing would pass every other test.

#include <gtest/gtest.h>

#include "compiler/compiled_function.h"
#include "compiler/reports/explain.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

std::string explained(const std::string& text) {
  checked_statistics(text);
  return explain(compile_text(text));
}

TEST(MutationRemoval, WritesToAFreshTensorAreOneKernelWithNoTemporary) {
  const Statistics statistics =
      checked_statistics("graph(%x: f32[256], %y: f32[256]) { %t = add(%x, %y) relu_(%t) mul_(%t, 2) return %t }");
  EXPECT_EQ(statistics.kernels, 1);
  EXPECT_EQ(statistics.arena_bytes, 0);
  EXPECT_EQ(statistics.dram_bytes, 3 * 1024);
}

TEST(MutationRemoval, ARowUpdateOfAnInputMovesOneRow) {
  const auto update = [](int rows, const std::string& statements) {
    return fmt::format("graph(%x: f32[{}, 1024]) {{ %row = select(%x, 0, 3) {} return %x }}", rows, statements);
  };
  for (const char* statements : {"add_(%row, 1)", "add_(%row, 1) relu_(%row) mul_(%row, 2)"}) {
    checked_statistics(update(8, statements));
    const Statistics statistics = statistics_of(compile_text(update(4096, statements)).plan);
    EXPECT_EQ(statistics.kernels, 1);
    EXPECT_EQ(statistics.arena_bytes, 0);
    EXPECT_EQ(statistics.dram_bytes, 2 * 4096) << "one row read, and one written";
  }
  const Statistics by_index = statistics_of(
      compile_text("graph(%x: f32[4096, 1024], %at: i64[1], %v: f32[1, 1024]) { index_copy_(%x, 0, %at, %v) return }")
          .plan);
  EXPECT_EQ(by_index.dram_bytes, (2 * 4096) + 8);
}

TEST(MutationRemoval, AnAdamStepIsOneKernel) {
  const Statistics statistics = checked_statistics(R"(graph(%p: f32[256], %g: f32[256], %m: f32[256], %v: f32[256]) {
    mul_(%m, 0.9)  add_(%m, %g, alpha=0.1)
    %gg = mul(%g, %g)  mul_(%v, 0.999)  add_(%v, %gg, alpha=0.001)
    %d = abs(%v)  sqrt_(%d)  add_(%d, 1e-08)  %u = div(%m, %d)  sub_(%p, %u, alpha=0.01)
    return })");
  EXPECT_EQ(statistics.kernels, 1);
  EXPECT_EQ(statistics.dram_bytes, 7 * 1024);
}

TEST(MutationRemoval, AReadFusesPastAWriteToAnotherRowOnly) {
  const auto past_row = [](int row) {
    return fmt::format(
        "graph(%x: f32[4, 8]) {{ %a = select(%x, 0, 0) %b = select(%x, 0, {})\n%e = exp(%a)\nzero_(%b)\n%y = neg(%e) "
        "return %y }}",
        row);
  };
  EXPECT_EQ(checked_statistics(past_row(1)).kernels, 2);
  EXPECT_TRUE(contains(explained(past_row(0)), "2: fuse refused: exp cannot join line 4: it would pass line 3"));
}

TEST(Restoration, ReluGoesInPlaceWhenItsOperandWasReadEarlierButNotLater) {
  const std::string start = "graph(%x: f32[64]) { %a = cumsum(%x, 0) %s = sum(%a) %r = relu(%a) ";
  EXPECT_TRUE(contains(explained(start + "return %r, %s }"), "in-place made: %r is written over %a"));
  EXPECT_EQ(checked_statistics(start + "return %r, %s }").arena_bytes, 0);
  EXPECT_EQ(checked_statistics(start + "%later = var(%a) return %r, %s, %later }").arena_bytes, 256);
}

TEST(Restoration, EachObstacleIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"%a = cumsum(%n, 0) %r = sigmoid(%a) return %r", "%r is not written over %a: the dtype changes"},
      {"%r = relu(%x) return %r", "%r is not written over %x: it is an input"},
      {"%a = cumsum(%x, 0) %v = slice(%a, 0, 1) %r = relu(%a) %s = sum(%v) return %r, %s",
       "it, or a view of it, is needed later"},
      {"%a = cumsum(%x, 0) for %i in 2 { %r = relu(%a) print(%r) } return",
       "%r is not written over %a: it, or a view of it, is needed later"},
      {"%a = neg(%x) %s = sum(%a) %r = index_copy(%a, 0, %k, %v1) return %r, %s", "restore made: %r is %a itself"},
      {"%r = index_copy(%x, 0, %k, %v1) return %r", "%r stays a copy: its source is an input"},
      {"%a = neg(%x) %v = slice(%a, 0, 1) %r = index_copy(%a, 0, %k, %v1) %s = sum(%v) return %r, %s",
       "its source, or a view of it, is needed later"},
      {"%a = neg(%x) for %i in 2 { %r = index_add(%a, 0, %k, %v1) print(%r) } return",
       "a later iteration of the loop needs its source"},
  };
  for (const auto& [body, remark] : cases)
    EXPECT_TRUE(
        contains(explained("graph(%x: f32[8], %n: i32[8], %v1: f32[1]) { %k = tensor([2]) " + body + " }"), remark))
        << body;
}

TEST(Copies, ANeedlessCloneOrNeutralOperatorGoes) {
  EXPECT_EQ(
      graph_after_passes("graph(%x: f32[4]) { %c = clone(%x) %m = mul(%c, 1) %s = sub(%m, 0) %y = exp(%s) return %y }"),
      "graph(%x: f32[4]) {\n  %y = exp(%x)\n  return %y\n}\n");
  EXPECT_TRUE(
      contains(graph_after_passes("graph(%x: f32[4]) { %a = add(%x, 0) %y = exp(%a) return %y }"), "add(%x, 0)"));
}

TEST(Copies, TheCloneOfASwapStays) {
  EXPECT_TRUE(
      contains(explained("graph(%a: f32[4], %b: f32[4]) { %old = clone(%a)\ncopy_(%a, %b)\ncopy_(%b, %old) return }"),
               "%old stays a copy: line 2 writes its source while it is needed"));
}

TEST(Cat, OperandsAreBuiltInPlaceUnlessTheResultIsWritten) {
  const std::string start = "graph(%x: f32[64]) { %a = exp(%x) %b = neg(%x) %c = cat([%a, %b]) ";
  const std::string end = "%s = cumsum(%a, 0) return %c, %s }";
  EXPECT_EQ(checked_statistics(start + end).arena_bytes, 0);
  EXPECT_EQ(checked_statistics(start + "return %c }").dram_bytes, 4 * 256);
  EXPECT_TRUE(
      contains(explained(start + "%v = select(%c, 0, 1) zero_(%v) " + end), "%a is copied: the result is written"));
}

TEST(DeadCode, OverwrittenStoresAndValuesThatOnlyFeedThemselvesGo) {
  EXPECT_EQ(
      checked_statistics("graph(%x: f32[4, 8]) { %row = select(%x, 0, 1) fill_(%row, 1) zero_(%x) return }").kernels,
      1);
  const std::string graph = graph_after_passes(
      "graph(%x: f32[4]) { %r, %s = for %i in 3 with (%a = %x, %b = %x) { %n = neg(%a) %e = exp(%b) yield %n, %e } "
      "return %r }");
  EXPECT_TRUE(contains(graph, "with (%a = %x) {"));
  EXPECT_FALSE(contains(graph, "exp"));
}

TEST(References, AnAccumulatorNeedsNoFlagAndALongLoopNoMoreProof) {
  const std::string text =
      "graph(%x: f32[64]) { %r = for %i in 1000000000 with (%a = %x) { %n = add(%a, %x) yield %n } return %r }";
  const Statistics statistics = statistics_of(compile_text(text).plan);
  EXPECT_EQ(statistics.kernels, 2);
  EXPECT_EQ(statistics.arena_bytes, 8) << "the counter";
  checker::Solver solver;
  EXPECT_EQ(fuzz::prove_program(program_of(text), {}, solver).verdict, Verdict::Pass);
}

TEST(References, NestedAccumulatorsNeedNoFlagEither) {
  const std::string text = R"(graph(%x: f32[4]) {
    %r = for %i in 2 with (%a = %x) { %s = for %j in 3 with (%b = %a) { %n = add(%b, %j) yield %n } yield %s }
    return %r })";
  checked_statistics(text);
  EXPECT_FALSE(contains(compile_text(text).plan.graph, "flag"));
}

TEST(References, OnePlanReturnsTheInputOrFreshStorageAsEachCallDecides) {
  const std::string text = R"(
    inputs { %x = arange(4.0) %p = tensor(true) return %x, %p }
    inputs { %x = arange(4.0) %p = tensor(false) return %x, %p }
    graph(%x, %p) { %y = if %p { yield %x } else { %n = neg(%x) yield %n }  add_(%y, 1)  return %y })";
  EXPECT_EQ(compile_text(text).plan.results[0].size(), 2);
  EXPECT_EQ(check_text(text).verdict(), Verdict::Pass);
  EXPECT_EQ(check_text(text, {}, fuzz::BackendKind::CudaHost).verdict(), Verdict::Pass);
}

TEST(Guards, ACallIsCompiledAgainJustWhenItsLayoutOrSharingChanges) {
  const auto compilations = [](const std::string& second) {
    const Program program =
        program_of("inputs { %s = ones([9]) %a = slice(%s, 0, 0, 4) %b = ones([9]) return %a, %b } inputs { " + second +
                   " return %a, %b } graph(%a, %b) { neg_(%a) %t = sum(%b) return %t }");
    CompiledFunction function(program.graph, {});
    for (size_t call : {0, 1, 0}) function.for_call(reference::signature_of(program, call));
    return function.compilations();
  };
  EXPECT_EQ(compilations("%s = zeros([9]) %a = slice(%s, 0, 0, 4) %b = zeros([9])"), 1);
  for (const char* second :
       {"%s = ones([9], f16) %a = slice(%s, 0, 0, 4) %b = ones([9])",
        "%s = ones([9]) %a = slice(%s, 0, 0, 5) %b = ones([9])",
        "%s = ones([9]) %a = slice(%s, 0, 0, 8, 2) %b = ones([9])",
        "%s = ones([9]) %a = slice(%s, 0, 1, 5) %b = ones([9])",
        "%s = ones([8]) %a = slice(%s, 0, 0, 4) %b = ones([9])", "%b = ones([9]) %a = slice(%b, 0, 0, 4)"}) {
    EXPECT_EQ(compilations(second), 2) << second;
  }
}

}  // namespace
}  // namespace fuseproof::test
