// What the compiler decides. Being right by doing nothing would pass every other test.

#include <algorithm>

#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/ir/printer.h"
#include "compiler/reports/statistics.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

kernel::Kernel only_kernel(const std::string& text) {
  EXPECT_EQ(checked_statistics(text).kernels, 1) << text;
  plan::Plan plan = compile_text(text).plan;
  return kernel_of(*steps_of(plan).front());
}

TEST(Passes, DeadCodeGoesButWritesToInputsStay) {
  EXPECT_EQ(graph_after_passes(
                "graph(%x: f32[4], %y: f32[4]) { %a = exp(%x) %b = neg(%a) copy_(%b, %y) copy_(%x, %y) return }"),
            "graph(%x: f32[4], %y: f32[4]) {\n  copy_(%x, %y)\n  return\n}\n");
}

TEST(Passes, EqualStatementsMerge) {
  EXPECT_EQ(graph_after_passes("graph(%x: f32[4]) { %a = exp(%x) %b = exp(%x) %c = add(%a, %b) return %c }"),
            "graph(%x: f32[4]) {\n  %a = exp(%x)\n  %c = add(%a, %a)\n  return %c\n}\n");
}

TEST(Passes, EqualStatementsStayApartWhereThatCanBeSeen) {
  for (const char* rest : {"%b = exp(%x) return %a, %b", "neg_(%x) %b = exp(%x) %c = add(%a, %b) return %c",
                           "%b = exp(%x) %v = select(%a, 0, 1) neg_(%v) %c = add(%a, %b) return %c"}) {
    const std::string text = fmt::format("graph(%x: f32[4]) {{ %a = exp(%x) {} }}", rest);
    EXPECT_TRUE(contains(graph_after_passes(text), "%b = exp("));
    EXPECT_EQ(check_text(text).verdict(), Verdict::Pass);
  }
}

TEST(Fusion, PointwiseOperatorsFuseThroughViews) {
  const std::string text = R"(graph(%x: f32[4, 6], %b: f32[6]) {
    %a = add(%x, %b)  %t = transpose(%a, 0, 1)  %r = reshape(%t, [3, 8])  %s = slice(%r, 1, 4, 8)  %y = exp(%s)
    return %y })";
  EXPECT_EQ(only_kernel(text).scheduler, "pointwise");
  EXPECT_EQ(checked_statistics(text).arena_bytes, 0);
}

TEST(Fusion, EveryOutputOfAReductionIsInItsKernel) {
  kernel::Kernel kernel = only_kernel(R"(graph(%x: f16[5, 512]) {
    %e = abs(%x)  %s = sum(%e, [1], dtype=f32)  %h = to(%s, f16)  %n = neg(%s)
    return %e, %s, %h, %n })");
  EXPECT_EQ(kernel.scheduler, "inner-reduction");
  EXPECT_EQ(statements_of<kernel::Shuffle>(kernel).size(), 5);
}

TEST(Fusion, TheSchedulerFollowsTheStrides) {
  EXPECT_EQ(only_kernel("graph(%x: f32[64, 64]) { %s = sum(%x, [0]) return %s }").scheduler, "outer-reduction");
  EXPECT_EQ(only_kernel("graph(%x: f32[64, 64]) { %t = transpose(%x, 0, 1) %s = sum(%t, [0]) return %s }").scheduler,
            "inner-reduction");
  EXPECT_EQ(only_kernel("graph(%x: f32[8, 8]) { %n = neg(%x) %s = cumsum(%n, 1) return %s }").scheduler, "scan");
}

TEST(Fusion, VectorsAreAsWideAsSizeAndAlignmentAllow) {
  const auto load_width = [](int size, int start) {
    kernel::Kernel kernel = only_kernel(
        fmt::format("graph(%x: f16[{}]) {{ %s = slice(%x, 0, {}) %y = neg(%s) return %y }}", size + start, start));
    return statements_of<kernel::Transfer>(kernel).front()->vector_width;
  };
  EXPECT_EQ(load_width(1024, 0), 8);
  EXPECT_EQ(load_width(12, 0), 4);
  EXPECT_EQ(load_width(1023, 0), 8);
  EXPECT_EQ(load_width(1024, 1), 1);
  EXPECT_EQ(load_width(1024, 2), 2);
}

TEST(Fusion, TheRowSumIsOneKernelThatReadsEachByteOnce) {
  const Statistics large = statistics_of(compile_text(row_sum_program(4096)).plan);
  EXPECT_EQ(large.kernels, 1);
  EXPECT_EQ(large.dram_bytes, 2 * ((4096 * 4096) + (3 * 4096)));
}

TEST(Fusion, TheRowSumHas128BitLoadsInItsPtx) {
  if (const std::string why = error_of(ErrorKind::Unsupported, cuda::nvrtc_version); !why.empty()) GTEST_SKIP() << why;
  const std::string ptx =
      cuda::compile_with_nvrtc(cuda::emit_source(compile_text(row_sum_program(4096)).plan), 90, cuda::Code::Ptx);
  const auto count = [&](const std::string& part) {
    int found = 0;
    for (size_t at = ptx.find(part); at != std::string::npos; at = ptx.find(part, at + 1)) ++found;
    return found;
  };
  EXPECT_GE(count("ld.global"), 3);
  EXPECT_EQ(count("ld.global.nc.v4.u32") + count("ld.global.nc.v4.b32"), count("ld.global"));
}

TEST(Fusion, HugeTensorsGet64BitIndices) {
  const auto source = [](int64_t size) {
    return cuda::emit_source(compile_text(fmt::format("graph(%x: u8[{}]) {{ %y = neg(%x) return %y }}", size)).plan);
  };
  EXPECT_TRUE(contains(source(int64_t{1} << 32), "const i64 v"));
  EXPECT_FALSE(contains(source(int64_t{1} << 20), "const i64 v"));
}

TEST(Memory, DeadBuffersAreReused) {
  const std::string chain =
      "graph(%x: i64[64]) { %a = cumsum(%x, 0) %b = cumsum(%a, 0) %c = cumsum(%b, 0) %d = cumsum(%c, 0) %e = sum(%d) "
      "return %e }";
  Options no_reuse;
  no_reuse.disabled = {Pass::Reuse};
  EXPECT_EQ(checked_statistics(chain).arena_bytes, 2 * 512);
  EXPECT_EQ(checked_statistics(chain, no_reuse).arena_bytes, 4 * 512);
}

TEST(Memory, AKernelWritesOverADyingOperandThatItReadsInOrder) {
  EXPECT_EQ(checked_statistics("graph(%x: f32[8, 8]) { %a = cumsum(%x, 0) %y = neg(%a) return %y }").arena_bytes, 0);
  EXPECT_EQ(
      checked_statistics("graph(%x: f32[8, 8]) { %a = cumsum(%x, 0) %t = transpose(%a, 0, 1) %y = neg(%t) return %y }")
          .arena_bytes,
      256);
}

TEST(ControlFlow, AWriteThroughAViewABranchAndALoopRunOnEveryBackEnd) {
  const std::string text = R"(
    inputs { %x = randint(-9, 9, [4, 8], dtype=f32, seed=1)  %p = tensor([true])   return %x, %p }
    inputs { %x = randint(-9, 9, [4, 8], dtype=f32, seed=2)  %p = tensor([false])  return %x, %p }
    graph(%x, %p) {
      %row = select(%x, 0, 1)
      mul_(%row, 2)
      %y = if %p { add_(%row, 1)  %a = add(%x, %row)  yield %a } else { %b = neg(%x)  yield %b }
      %z = for %i in 3 with (%acc = %y) { %step = mul(%row, %i)  %next = add(%acc, %step)  yield %next }
      %s = sum(%z, [1])
      return %s, %row
    })";
  EXPECT_EQ(check_text(text).verdict(), Verdict::Pass);
  EXPECT_EQ(check_text(text, {}, fuzz::BackendKind::CudaHost).verdict(), Verdict::Pass);
  const plan::Plan plan = compile_text(text).plan;
  EXPECT_EQ(std::ranges::count_if(
                plan.body, [](const plan::Item& item) { return !std::holds_alternative<plan::Step>(item.content); }),
            2);
}

}  // namespace
}  // namespace fuseproof::test
