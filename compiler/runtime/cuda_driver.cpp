#include "compiler/runtime/cuda_driver.h"

#include "compiler/cuda/nvrtc.h"
#include "compiler/cuda/shared_library.h"

namespace fuseproof::runtime {
namespace {

[[noreturn]] void no_gpu(const std::string& why) {
  unsupported({}, "there is no usable GPU ({}); use sim, or cuda-host to run the same CUDA text on the CPU", why);
}

Driver load() {
  const auto library = cuda::SharedLibrary::open_first({"libcuda.so.1"});
  if (!library) no_gpu("libcuda.so.1 was not found");
  Driver driver{};
  // Where cuda.h renames a function to its _v2 form, so must we: the plain symbol has the old, 32-bit signature.
  library->bind(driver.get_error_name, "cuGetErrorName");
  library->bind(driver.init, "cuInit");
  library->bind(driver.device_get, "cuDeviceGet");
  library->bind(driver.device_get_attribute, "cuDeviceGetAttribute");
  library->bind(driver.primary_context_retain, "cuDevicePrimaryCtxRetain");
  library->bind(driver.primary_context_release, "cuDevicePrimaryCtxRelease_v2");
  library->bind(driver.context_set_current, "cuCtxSetCurrent");
  library->bind(driver.stream_create, "cuStreamCreate");
  library->bind(driver.stream_synchronize, "cuStreamSynchronize");
  library->bind(driver.stream_destroy, "cuStreamDestroy_v2");
  library->bind(driver.module_load_data, "cuModuleLoadData");
  library->bind(driver.module_get_function, "cuModuleGetFunction");
  library->bind(driver.module_unload, "cuModuleUnload");
  library->bind(driver.mem_alloc, "cuMemAlloc_v2");
  library->bind(driver.mem_free, "cuMemFree_v2");
  library->bind(driver.memcpy_to_device_async, "cuMemcpyHtoDAsync_v2");
  library->bind(driver.memcpy_to_host_async, "cuMemcpyDtoHAsync_v2");
  library->bind(driver.memset_async, "cuMemsetD8Async");
  library->bind(driver.launch_kernel, "cuLaunchKernel");
  library->bind(driver.event_create, "cuEventCreate");
  library->bind(driver.event_record, "cuEventRecord");
  library->bind(driver.event_elapsed_time, "cuEventElapsedTime");
  library->bind(driver.event_destroy, "cuEventDestroy_v2");
  library->bind(driver.context_set_limit, "cuCtxSetLimit");
  library->bind(driver.context_reset_persisting_l2, "cuCtxResetPersistingL2Cache");
  library->bind(driver.stream_set_attribute, "cuStreamSetAttribute");
  // The image is a cubin, because the driver refuses PTX from a toolkit that is newer than itself.
  driver.build_image = [](const std::string& source, int architecture) {
    if (architecture < cuda::kOldestArchitecture)
      no_gpu(fmt::format("it is sm_{}, and the kernels need sm_80 or later", architecture));
    return cuda::compile_with_nvrtc(source, architecture, cuda::Code::Cubin);
  };
  driver.image_builder = [] { return "nvrtc " + cuda::nvrtc_version(); };

  if (const Result result = driver.init(0); result != kSuccess) {
    const char* name = nullptr;
    no_gpu(driver.get_error_name(result, &name) == kSuccess ? name : fmt::format("cuInit gave error {}", result));
  }
  return driver;
}

}  // namespace

const Driver& cuda_driver() {
  static const Driver driver = load();
  return driver;
}

}  // namespace fuseproof::runtime
