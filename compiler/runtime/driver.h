#pragma once

// The part of the CUDA driver API that the executor uses, as a table, so that `cuda-host` can stand in for it.
// The types mirror cuda.h, which the build does not need; a test compares the two where the toolkit is installed.

#include <array>
#include <cstddef>
#include <string>

namespace fuseproof::runtime {

using Result = int;
using DevicePointer = unsigned long long;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Module = struct OpaqueModule*;
using Kernel = struct OpaqueKernel*;
using Event = struct OpaqueEvent*;

inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotInitialized = 3;
inline constexpr Result kDeviceUnavailable = 46;
inline constexpr Result kInvalidImage = 200;
inline constexpr Result kInvalidContext = 201;
inline constexpr Result kUnsupportedLimit = 215;
inline constexpr Result kInvalidHandle = 400;
inline constexpr Result kNotFound = 500;
inline constexpr Result kNotReady = 600;
inline constexpr Result kIllegalAddress = 700;
inline constexpr Result kLaunchFailed = 719;

/// Errors that only the machine can cause: the device is busy or gone, its memory or a link has failed, or the driver
/// is not ready or does not match.
inline constexpr std::array kMachineErrors = {kDeviceUnavailable, 100, 214, 220, 802, 803};

/// After these all later work in the process fails too, or may: a kernel has faulted, the hardware has, or the driver
/// does not know what happened.
inline constexpr std::array kStickyErrors = {214, 220, 226, kIllegalAddress, 702, 710, 714, 715,
                                             716, 717, 718, kLaunchFailed,   721, 999};

inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kMaxPersistingL2Bytes = 108;
inline constexpr int kMaxAccessWindowBytes = 109;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kLimitOfPersistingL2 = 6;
inline constexpr int kStreamAccessWindow = 1;
inline constexpr int kAccessNormal = 0;
inline constexpr int kAccessPersisting = 2;

/// A stream attribute's value, as its member `accessPolicyWindow`.
struct AccessWindow {
  DevicePointer base = 0;
  size_t bytes = 0;  ///< 0 takes the window away.
  float hit_ratio = 1;
  int on_hit = kAccessPersisting;
  int on_miss = kAccessNormal;
  std::array<char, 36> padding = {};
};

struct Driver {
  Result (*get_error_name)(Result, const char**);
  Result (*init)(unsigned flags);
  Result (*device_get)(int* device, int ordinal);
  Result (*device_get_attribute)(int* value, int attribute, int device);
  Result (*primary_context_retain)(Context*, int device);
  Result (*primary_context_release)(int device);
  Result (*context_set_current)(Context);
  Result (*stream_create)(Stream*, unsigned flags);
  Result (*stream_synchronize)(Stream);
  Result (*stream_destroy)(Stream);
  Result (*module_load_data)(Module*, const void* image);
  Result (*module_get_function)(Kernel*, Module, const char* name);
  Result (*module_unload)(Module);
  Result (*mem_alloc)(DevicePointer*, size_t bytes);
  Result (*mem_free)(DevicePointer);
  Result (*memcpy_to_device_async)(DevicePointer, const void*, size_t bytes, Stream);
  Result (*memcpy_to_host_async)(void*, DevicePointer, size_t bytes, Stream);
  Result (*memset_async)(DevicePointer, unsigned char, size_t bytes, Stream);
  Result (*launch_kernel)(Kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                          unsigned block_z, unsigned shared_bytes, Stream, void** parameters, void** extra);
  Result (*event_create)(Event*, unsigned flags);
  Result (*event_record)(Event, Stream);
  Result (*event_elapsed_time)(float* milliseconds, Event start, Event end);
  Result (*event_destroy)(Event);
  Result (*context_set_limit)(int limit, size_t value);
  Result (*context_reset_persisting_l2)();
  Result (*stream_set_attribute)(Stream, int attribute, const AccessWindow*);

  /// This is no part of the driver API. It turns CUDA C++ into an image that `module_load_data` takes.
  std::string (*build_image)(const std::string& source, int architecture);
  /// Names that compiler and its version, for the kernel cache.
  std::string (*image_builder)();
};

}  // namespace fuseproof::runtime
