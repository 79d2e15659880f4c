// The benchmarks of ci/bench, at full size, as far as they can be judged without a GPU.

#include <gtest/gtest.h>

#include <regex>

#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "fuzz/system/files.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

struct Workload {
  std::string_view name;
  int64_t elements;  ///< That it must read, and that it must write.
  int64_t kernels = 1;
};

constexpr int64_t kTokens = int64_t{16384} * 4096;
constexpr auto kWorkloads = std::to_array<Workload>({
    {"adam", int64_t{7} * 4096 * 11008},
    {"bias-gelu", (int64_t{2} * 8192 * 16384) + 16384},
    {"column-sum", kTokens + 4096, 2},
    {"full-sum", kTokens + 1, 2},
    {"kv-cache", int64_t{4} * 8 * 32 * 1024 * 128},
    {"layer-norm", (2 * kTokens) + 8192},
    {"log-softmax", int64_t{2} * 4096 * 32000},
    {"residual-rms-norm", (4 * kTokens) + 4096},
    {"row-sum", kTokens + 16384},
    {"softmax", int64_t{2} * 32 * 2048 * 2048},
    {"swiglu", int64_t{3} * 8192 * 11008},
    {"transpose-add", int64_t{3} * 8192 * 8192},
});

template <class Check>
void for_each_workload(const Check& check) {
  for (const Workload& workload : kWorkloads) {
    for (DType dtype : {DType::F16, DType::BF16, DType::F32}) {
      SCOPED_TRACE(fmt::format("{} in {}", workload.name, name_of(dtype)));
      const std::string text =
          fuzz::read_file(fmt::format("{}/ci/bench/programs/{}.fuse", FUSEPROOF_SOURCE_DIR, workload.name));
      check(workload, dtype, std::regex_replace(text, std::regex("f16"), std::string(name_of(dtype))));
    }
  }
}

TEST(Workloads, MoveEachByteOnceInWholeSectors) {
  for_each_workload([](const Workload& workload, DType dtype, const std::string& text) {
    const Statistics statistics = statistics_of(compile_text(text).plan);
    const int64_t least = workload.elements * size_of(dtype);
    EXPECT_EQ(statistics.kernels, workload.kernels);
    EXPECT_GE(statistics.dram_bytes, least);
    EXPECT_LE(statistics.dram_bytes, least + (least / 50));
    EXPECT_GE(statistics.sector_use, 0.9);
  });
}

TEST(Workloads, AreSafeAndNeedEveryBarrier) {
  // Z3 counts its own steps, which unlike time is the same on a busy machine.
  checker::SolverOptions frugal;
  frugal.resource_limit = 100'000;
  frugal.enumeration_budget = 0;
  checker::Solver solver(frugal);
  size_t barriers = 0;
  for_each_workload([&](const Workload& /*workload*/, DType /*dtype*/, const std::string& text) {
    EXPECT_EQ(fuzz::prove_program(program_of(text), {}, solver).verdict, Verdict::Pass);
    for (const plan::Plan& lacking : without_each_barrier(compile_text(text).plan)) {
      EXPECT_EQ(checker::check_plan(lacking, solver).verdict, Verdict::Fail);
      ++barriers;
    }
  });
  EXPECT_GE(barriers, 36);
}

TEST(Workloads, SpillNoRegisters) {
  if (const std::string why = error_of(ErrorKind::Unsupported, cuda::nvrtc_version); !why.empty()) GTEST_SKIP() << why;
  for_each_workload([](const Workload& workload, DType /*dtype*/, const std::string& text) {
    const std::string report =
        cuda::compile_with_nvrtc(cuda::emit_source(compile_text(text).plan), 90, cuda::Code::Report);
    const std::regex clean(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
    EXPECT_EQ(std::distance(std::sregex_iterator(report.begin(), report.end(), clean), {}), workload.kernels) << report;
  });
}

}  // namespace
}  // namespace fuseproof::test
