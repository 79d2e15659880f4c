#include "compiler/runtime/device.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "compiler/ir/error.h"
#include "compiler/runtime/image_cache.h"

namespace fuseproof::runtime {
namespace {

std::atomic<bool> is_context_lost = false;

template <class Action>
void blame_machine(std::string_view what, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Execution && error.kind() != ErrorKind::Unsupported) throw;
    unsupported({}, "{}: {}", what, error.what());
  }
}

}  // namespace

bool has_lost_context() { return is_context_lost; }

void check(const Driver& driver, Result result, std::string_view call) {
  if (result == kSuccess) return;
  const char* name = nullptr;
  if (driver.get_error_name(result, &name) != kSuccess) name = "an unknown error";
  if (std::ranges::count(kStickyErrors, result) > 0) is_context_lost = true;
  // These errors say nothing about the compiler under test.
  const bool is_of_machine = result == kOutOfMemory || std::ranges::count(kMachineErrors, result) > 0;
  constexpr std::string_view kHint =
      "; a GPU in exclusive mode serves one process, so it needs --jobs 1 and no other user";
  throw Error(is_of_machine ? ErrorKind::Unsupported : ErrorKind::Execution, {},
              fmt::format("{} failed with {} ({}){}", call, name, result, result == kDeviceUnavailable ? kHint : ""));
}

void Releases::release_all() {
  while (!pending_.empty()) {
    const Pending last = std::move(pending_.back());
    pending_.pop_back();
    check(driver_, last.release(), last.call);
  }
}

Releases::~Releases() {
  while (!pending_.empty()) {
    try {
      release_all();
    } catch (const std::exception& error) {
      // A sticky error has been reported already, and fails every release again.
      if (!is_context_lost) std::fprintf(stderr, "fuseproof: while cleaning up: %s\n", error.what());
    }
  }
}

Device::Device(const Driver& driver, std::filesystem::path cache_folder)
    : driver_(driver), cache_folder_(std::move(cache_folder)), releases_(driver) {
  blame_machine("the GPU cannot be used", [&] { open(); });
}

void Device::open() {
  const Driver& driver = driver_;
  int device = 0;
  check(driver, driver.init(0), "cuInit");
  check(driver, driver.device_get(&device, 0), "cuDeviceGet");
  const auto attribute = [&](int which) {
    int value = 0;
    check(driver, driver.device_get_attribute(&value, which, device), "cuDeviceGetAttribute");
    return value;
  };
  architecture_ = attribute(kComputeCapabilityMajor) * 10;
  architecture_ += attribute(kComputeCapabilityMinor);
  window_bytes_ = static_cast<size_t>(std::min({attribute(kMaxPersistingL2Bytes), attribute(kMaxAccessWindowBytes)}));

  // Retaining the primary context does not make it current.
  Context context = nullptr;
  check(driver, driver.primary_context_retain(&context, device), "cuDevicePrimaryCtxRetain");
  releases_.add("cuDevicePrimaryCtxRelease", [&driver, device] { return driver.primary_context_release(device); });
  check(driver, driver.context_set_current(context), "cuCtxSetCurrent");
  check(driver, driver.stream_create(&stream_, kStreamNonBlocking), "cuStreamCreate");
  releases_.add("cuStreamDestroy", [&driver, stream = stream_] { return driver.stream_destroy(stream); });
}

void Device::require_working_toolkit() const {
  blame_machine(fmt::format("no kernel can run on this GPU ({})", description()), [&] {
    // The cache could hold an image from before the toolkit broke.
    const std::string image = driver_.build_image(R"(extern "C" __global__ void probe() {})", architecture_);
    Module module = nullptr;
    check(driver_, driver_.module_load_data(&module, image.data()), "cuModuleLoadData");
    check(driver_, driver_.module_unload(module), "cuModuleUnload");
  });
}

std::string Device::description() const { return fmt::format("sm_{}, {}", architecture_, driver_.image_builder()); }

std::string Device::image_of(const std::string& source) const {
  const std::string key = fmt::format("{}\nsm_{}\n{}", driver_.image_builder(), architecture_, source);
  return cached_image(cache_folder_, key, [&] { return driver_.build_image(source, architecture_); });
}

}  // namespace fuseproof::runtime
