#include "compiler/runtime/device.h"

#include <algorithm>
#include <cstdio>

#include "compiler/ir/error.h"
#include "compiler/runtime/image_cache.h"

namespace fuseproof::runtime {

void check(const Driver& driver, Result result, std::string_view call) {
  if (result == kSuccess) return;
  const char* name = nullptr;
  if (driver.get_error_name(result, &name) != kSuccess) name = "an unknown error";
  // Running out of memory says nothing about the compiler.
  throw Error(result == kOutOfMemory ? ErrorKind::Unsupported : ErrorKind::Execution, {},
              fmt::format("{} failed with {} ({})", call, name, result));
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
      std::fprintf(stderr, "fuseproof: while cleaning up: %s\n", error.what());
    }
  }
}

Device::Device(const Driver& driver, std::filesystem::path cache_folder)
    : driver_(driver), cache_folder_(std::move(cache_folder)), releases_(driver) {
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

std::string Device::image_of(const std::string& source) const {
  const std::string key = fmt::format("{}\nsm_{}\n{}", driver_.image_builder(), architecture_, source);
  return cached_image(cache_folder_, key, [&] { return driver_.build_image(source, architecture_); });
}

}  // namespace fuseproof::runtime
