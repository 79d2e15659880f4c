#include "compiler/runtime/executor.h"

#include <fstream>

#include "compiler/runtime/cuda_driver.h"
#include "compiler/runtime/image_cache.h"
#include "fuzz/builtin/host_driver.h"
#include "fuzz/system/subprocess.h"
#include "props/matchers.h"
#include "props/support.h"

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

namespace fuseproof::test {
namespace {

/// It makes every kind of driver call: a constant, a condition, a loop counter, an index, a print and a result
/// that is chosen at run time.
constexpr const char* kProgram = R"(graph(%x: f32[3], %p: bool[]) {
  %c = tensor([1.0, 2.0, 3.0])
  %a = cumsum(%x, 0)
  if %p { add_(%a, %c) } else { sub_(%a, %c) }
  for %i in 2 { add_(%a, %i) }
  %at = argmax(%a)
  %top = index_select(%a, 0, %at)
  print(%top)
  %s = if %p { yield %a } else { yield %x }
  return %s
})";

CallData run_on_host(const plan::Plan& plan, const CallData& call, const std::filesystem::path& cache) {
  runtime::Device device(fuzz::host_driver(), cache);
  runtime::Executor executor(device, plan);
  CallData result = executor.run(call);
  executor.close();
  device.close();
  return result;
}

TEST(Executor, ReportsAnErrorFromEveryDriverCallAndLeaksNothing) {
  const ScratchFolder cache;
  Options options;
  options.device.l1_bytes = 1024;
  const plan::Plan plan = compile_text(kProgram, options).plan;
  const CallData call = reference::make_arguments(program_of(kProgram), 0).to_data();
  std::set<std::string> failed_calls;
  for (int64_t number = 0;; ++number) {
    fuzz::inject_driver_error(number, runtime::kLaunchFailed);
    std::string error;
    try {
      run_on_host(plan, call, cache.path());
    } catch (const Error& thrown) {
      error = thrown.what();
      // No program is to blame for a device that cannot be opened.
      const bool is_opening = error.starts_with("the GPU cannot be used: ");
      EXPECT_EQ(thrown.kind(), is_opening ? ErrorKind::Unsupported : ErrorKind::Execution) << error;
    }
    ASSERT_EQ(fuzz::live_driver_objects(), 0) << "after an error in call " << number;
    if (fuzz::withdraw_driver_error()) {
      EXPECT_EQ(error, "");
      break;
    }
    ASSERT_TRUE(contains(error, "failed with CUDA_ERROR_LAUNCH_FAILED (719)")) << "call " << number;
    failed_calls.insert(error);
  }
  // All of the table but cuGetErrorName and the events.
  EXPECT_EQ(failed_calls.size(), 21);
}

TEST(Executor, RunningOutOfDeviceMemoryIsNoFinding) {
  plan::Plan plan = compile_text(kProgram).plan;
  for (plan::Space& space : plan.spaces)
    space.bytes = space.kind == plan::SpaceKind::Arena ? int64_t{1} << 40 : space.bytes;
  EXPECT_TRUE(contains(error_of(ErrorKind::Unsupported, [&] { run_on_host(plan, {}, {}); }),
                       "cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY"));
  EXPECT_EQ(fuzz::live_driver_objects(), 0);
}

TEST(CudaHost, AMissingBarrierGivesAWrongResult) {
  const Program program = program_of("inputs { %x = ones([4096]) return %x } graph(%x) { %s = sum(%x) return %s }");
  const fuzz::Backend backend(fuzz::BackendKind::CudaHost);
  const auto total = [&](Fault fault) {
    Options options;
    options.fault = fault;
    const CallData result = fuzz::run_first_call(program, options, backend);
    return reference::elements_of(result, result.outputs[0])[0].real;
  };
  EXPECT_EQ(total(Fault::None), 4096);
  EXPECT_NE(total(Fault::MissingBarrier), 4096);
}

TEST(CudaHost, AStoreOutOfBoundsOrADivergentBarrierFailsTheLaunch) {
  const std::string text = "graph(%x: f32[64]) { %y = neg(%x) return %y }";
  const CallData call = reference::make_arguments(program_of(text), 0).to_data();
  plan::Plan stray = compile_text(text).plan;
  statements_of<kernel::Transfer>(kernel_of(*steps_of(stray)[0])).back()->index += Affine(4);
  EXPECT_TRUE(
      contains(error_of(ErrorKind::Execution, [&] { run_on_host(stray, call, {}); }), "CUDA_ERROR_ILLEGAL_ADDRESS"));
  plan::Plan divergent = compile_text(text).plan;
  bodies_of(kernel_of(*steps_of(divergent)[0])).back()->push_back({kernel::Barrier{}});
  EXPECT_TRUE(
      contains(error_of(ErrorKind::Execution, [&] { run_on_host(divergent, call, {}); }), "CUDA_ERROR_LAUNCH_FAILED"));
}

TEST(CudaHost, AFaultFailsEveryLaterCallAndCostsAWorkerItsProcess) {
  const std::string text = "graph(%x: f32[64]) { %y = neg(%x) return %y }";
  const CallData call = reference::make_arguments(program_of(text), 0).to_data();
  const plan::Plan sound = compile_text(text).plan;
  plan::Plan stray = sound;
  statements_of<kernel::Transfer>(kernel_of(*steps_of(stray)[0])).back()->index += Affine(4);
  std::optional<fuzz::Backend> backend;
  const auto run_each = [&](const std::string& letters) {
    if (!backend) backend.emplace(fuzz::BackendKind::CudaHost);
    std::string error;
    for (const char letter : letters)
      error = error_of(ErrorKind::Execution, [&] { backend->run(letter == 'f' ? stray : sound, {call}); });
    return error;
  };
  fuzz::Subprocess worker(run_each, {});
  EXPECT_TRUE(contains(std::get<std::string>(worker.ask("fs")), "cuModuleLoadData failed with CUDA_ERROR_ILLEGAL"));
  EXPECT_EQ(std::get<std::string>(worker.ask("s")), "");
}

TEST(Backends, AnIndexOutOfRangeIsAnErrorAtItsLineAndTouchesNothing) {
  // The margins round cuda-host's allocations, and the simulator's shadow memory, would report a stray access instead.
  for (const char* index : {"4", "-5", "40", "4294967296", "-9223372036854775807"}) {
    for (const char* statement :
         {"%r = index_select(%x, 0, %i)", "%r = index_put_(%x, [%i], %v, true)", "%r = scatter(%x, 0, %i, 1)"}) {
      const Program program =
          program_of(fmt::format("inputs {{ %x = ones([4]) %i = tensor([1, {}]) %v = ones([2]) return %x, %i, %v "
                                 "}}\ngraph(%x, %i, %v) {{\n{} return %r }}",
                                 index, statement));
      for (fuzz::BackendKind kind : {fuzz::BackendKind::Ref, fuzz::BackendKind::Sim, fuzz::BackendKind::CudaHost}) {
        const std::string error =
            error_of(ErrorKind::BadInput, [&] { fuzz::run_first_call(program, {}, fuzz::Backend(kind)); });
        EXPECT_TRUE(error.starts_with("3:") && contains(error, "out of range"))
            << index << " " << statement << ": " << error;
      }
    }
  }
}

TEST(ImageCache, BuildsOnceAndAgainAfterDamage) {
  const ScratchFolder cache;
  int builds = 0;
  const auto fetch = [&] {
    return runtime::cached_image(cache.path(), "key", [&] { return "image " + std::to_string(++builds); });
  };
  EXPECT_EQ(fetch(), "image 1");
  EXPECT_EQ(fetch(), "image 1");
  std::ofstream(std::filesystem::directory_iterator(cache.path())->path(), std::ios::app) << "damage";
  EXPECT_EQ(fetch(), "image 2");
}

TEST(Cuda, TheDriverTableAgreesWithCudaH) {
#if __has_include(<cuda.h>)
  using namespace runtime;
  static_assert(std::is_same_v<DevicePointer, CUdeviceptr> && sizeof(Result) == sizeof(CUresult) &&
                std::is_same_v<int, CUdevice>);
  EXPECT_EQ(
      std::vector({kSuccess, kInvalidValue, kOutOfMemory, kNotInitialized, kInvalidImage, kInvalidContext,
                   kInvalidHandle, kNotFound, kIllegalAddress, kLaunchFailed}),
      std::vector<int>({CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_NOT_INITIALIZED,
                        CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_INVALID_HANDLE,
                        CUDA_ERROR_NOT_FOUND, CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_FAILED}));
  EXPECT_EQ(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(std::vector({kUnsupportedLimit, kMaxPersistingL2Bytes, kMaxAccessWindowBytes, kLimitOfPersistingL2,
                         kStreamAccessWindow, kAccessNormal, kAccessPersisting}),
            std::vector<int>({CUDA_ERROR_UNSUPPORTED_LIMIT, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE,
                              CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, CU_LIMIT_PERSISTING_L2_CACHE_SIZE,
                              CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW, CU_ACCESS_PROPERTY_NORMAL,
                              CU_ACCESS_PROPERTY_PERSISTING}));
  static_assert(sizeof(AccessWindow) == sizeof(CUstreamAttrValue) &&
                offsetof(AccessWindow, on_miss) == offsetof(CUaccessPolicyWindow, missProp));
#else
  GTEST_SKIP() << "the CUDA Toolkit is not installed";
#endif
}

TEST(Cuda, RunsOnAGpu) {
  if (const std::string why = error_of(ErrorKind::Unsupported, runtime::cuda_driver); !why.empty()) GTEST_SKIP() << why;
  EXPECT_EQ(check_text(kProgram, {}, fuzz::BackendKind::Cuda).verdict(), Verdict::Pass);
  const Program stray = program_of("graph(%x: f32[4]) { %i = tensor([4000000000])\n%r = gather(%x, 0, %i) return %r }");
  EXPECT_EQ(
      error_of(ErrorKind::BadInput, [&] { fuzz::run_first_call(stray, {}, fuzz::Backend(fuzz::BackendKind::Cuda)); }),
      "2:1: an index is out of range");
  EXPECT_EQ(check_text(row_sum_program(512), {}, fuzz::BackendKind::Cuda).verdict(), Verdict::Pass);
}

}  // namespace
}  // namespace fuseproof::test
