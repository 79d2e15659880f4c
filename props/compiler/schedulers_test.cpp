// Which loop nest each kind of program gets.

#include <gtest/gtest.h>

#include "compiler/plan/printer.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

std::string schedulers_in(const plan::Plan& plan) {
  std::string names;
  plan::for_each_step(plan.body, [&](const plan::Step& step) {
    if (step.kernel) names += (names.empty() ? "" : " ") + step.kernel->scheduler;
  });
  return names;
}

/// Also checks the program on the simulator, with small integers for data.
std::string schedulers(const std::string& type, const std::string& body, const std::string& flags = "") {
  const size_t bracket = type.find('[');
  const std::string text =
      fmt::format("inputs {{ %x = randint(-4, 5, {}, dtype={}, seed=1) return %x }} graph(%x) {{ {} }}",
                  type.substr(bracket), type.substr(0, bracket), body);
  const Options options = fuzz::with_flags({}, flags).options;
  const fuzz::Outcome outcome = check_text(text, options);
  EXPECT_EQ(outcome.verdict(), Verdict::Pass) << text;
  EXPECT_LT(outcome.total().fraction(), 0.01) << text;
  return schedulers_in(compile_text(text, options).plan);
}

TEST(Schedulers, NormalisationsAreOneKernel) {
  for (const char* call :
       {"softmax(%x, 1)", "log_softmax(%x, 1)", "layer_norm(%x, [300])", "rms_norm(%x, [300])", "var(%x, [1])"})
    EXPECT_EQ(schedulers("f16[9, 300]", fmt::format("%y = {} return %y", call)), "inner-persistent") << call;
  EXPECT_EQ(schedulers("f32[3, 100, 24]", "%y = softmax(%x, 1) return %y"), "outer-persistent");
  EXPECT_EQ(schedulers("f32[10, 16]", "%s = sum(%x, [0]) %y = sub(%x, %s) return %y, %s"), "outer-persistent");
}

TEST(Schedulers, ARowGoesToRegistersThenToSharedMemoryThenToSeveralKernels) {
  const std::string softmax = "%y = softmax(%x, 1) return %y";
  const std::string target = "--max-threads 64 --register-bytes 32 --shared-bytes 4200";
  EXPECT_EQ(schedulers("f32[3, 512]", softmax, target), "inner-persistent");
  EXPECT_EQ(schedulers("f32[3, 1024]", softmax, target), "shared-persistent");
  EXPECT_EQ(schedulers("f32[3, 2048]", softmax, target), "inner-reduction inner-reduction pointwise");
  EXPECT_EQ(schedulers("f32[3, 512]", softmax, "--disable persist"), "inner-reduction inner-reduction pointwise");
}

TEST(Schedulers, ReductionsOfOneTensorShareAKernel) {
  EXPECT_EQ(schedulers("f32[9, 300]", "%s = sum(%x, [1]) %m = amax(%x, [1]) %i = argmin(%x, 1) return %s, %m, %i"),
            "inner-reduction");
  EXPECT_EQ(schedulers("f32[64, 64]", "%s = sum(%x, [1]) %t = sum(%x, [0]) return %s, %t"),
            "inner-reduction outer-reduction");
}

TEST(Schedulers, FewLongRowsAreSharedByBlocks) {
  EXPECT_EQ(schedulers("f16[100003]", "%s = sum(%x) %i = argmax(%x) %n = neg(%s) return %n, %i", "--max-threads 64"),
            "grid-reduction inner-reduction");
  EXPECT_EQ(schedulers("f32[3000, 32]", "%s = sum(%x, [0]) return %s"), "grid-reduction outer-reduction");
}

TEST(Schedulers, ATransposeGoesThroughATile) {
  const std::string body = "%t = transpose(%x, 1, 2) %y = neg(%t) return %y";
  EXPECT_EQ(schedulers("f32[2, 70, 100]", body), "transpose");
  EXPECT_EQ(schedulers("f32[2, 3, 100]", body), "pointwise");
}

TEST(Schedulers, AMatmulTakesItsPrologueAndEpilogue) {
  EXPECT_EQ(
      schedulers("f16[2, 70, 36]", "%a = abs(%x) %t = transpose(%x, 1, 2) %m = matmul(%a, %t) %y = relu(%m) return %y"),
      "matmul");
}

TEST(Schedulers, ALongRowIsScannedByABlock) {
  EXPECT_EQ(schedulers("i32[3, 5000]", "%y = cumsum(%x, 1) return %y"), "block-scan");
  EXPECT_EQ(schedulers("f32[50, 100]", "%y = cumsum(%x, 0) return %y"), "scan");
}

TEST(Schedulers, TwoCachesAreUpdatedByOneKernel) {
  EXPECT_EQ(checked_statistics(R"(
    inputs { %a = zeros([2, 9, 8])  %b = ones([2, 9, 8])  %k = randn([2, 2, 8], seed=1)  %v = randn([2, 2, 8], seed=2)
             %at = tensor([5, 3])  return %a, %b, %k, %v, %at }
    graph(%keys, %values, %k, %v, %at) { index_copy_(%keys, 1, %at, %k)  index_copy_(%values, 1, %at, %v)  return })")
                .kernels,
            1);
}

TEST(Schedulers, SectorUseShowsAStridedRead) {
  const auto use = [](const std::string& view) {
    return statistics_of(compile_text("graph(%x: f32[4096]) { %v = " + view + " %y = neg(%v) return %y }",
                                      fuzz::with_flags({}, "--vector-bytes 4").options)
                             .plan)
        .sector_use;
  };
  EXPECT_DOUBLE_EQ(use("slice(%x, 0, 0, 2048)"), 1);
  EXPECT_DOUBLE_EQ(use("slice(%x, 0, 0, 4096, 2)"), 2.0 / 3);
}

TEST(Schedulers, TheListingExplainsReuseAndBarriers) {
  const Compilation compiled = compile_text("graph(%x: f32[256, 2048]) { %y = softmax(%x, 1) return %y }");
  const std::string listing = plan::print_kernels(compiled.plan, compiled.notes);
  for (const char* part :
       {"# local1 holds a row of exp: inner interval [", "#   reuses local0: in place, element by element",
        "#   does not reuse shared0: a barrier would free too little"})
    EXPECT_TRUE(contains(listing, part));
  const size_t note = listing.find("# barrier at ") + 13;
  const size_t line = listing.find("\n" + listing.substr(note, listing.find(':', note) - note) + " ") + 1;
  EXPECT_TRUE(listing.substr(line, listing.find('\n', line) - line).ends_with(" barrier")) << listing;
}

TEST(Schedulers, TheTwoStepsOfAGridReductionMustMatch) {
  Options options;
  options.scheduler = ReductionScheduler::Grid;
  const plan::Plan plan = compile_text("graph(%x: f32[4, 64]) { %s = sum(%x, [1]) return %s }", options).plan;
  const auto witness = [](const plan::Plan& damaged) {
    checker::Solver solver;
    const checker::Report report = checker::check_plan(damaged, solver);
    return report.witness ? report.witness->explanation : "none";
  };
  EXPECT_EQ(witness(plan), "none");
  plan::Plan mixed = plan;
  steps_of(mixed)[1]->reads[0].index = {Affine(0, {2, 1})};
  EXPECT_TRUE(contains(witness(mixed), "must read each row of the k0:partials0"));
  plan::Plan other = plan;
  other.graph = "graph(%x: f32[4, 64]) { %f = flip(%x, [0]) %s = sum(%f, [1]) return %s }";
  EXPECT_TRUE(contains(witness(other), "k0 (line 1) must read %x["));
}

}  // namespace
}  // namespace fuseproof::test
