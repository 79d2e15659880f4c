#include "fuzz/builtin/host_driver.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "compiler/plan/call.h"
#include "compiler/plan/kernel.h"
#include "fuzz/builtin/fibers.h"
#include "fuzz/builtin/host_compiler.h"

// The driver's handles are pointers to these.
namespace fuseproof::runtime {
struct OpaqueContext {};
struct OpaqueStream {
  std::deque<std::function<Result()>> queue;
};
struct OpaqueEvent {
  std::optional<std::chrono::steady_clock::time_point> reached;
};
struct OpaqueKernel {
  void (*launch)(void**);
  fuzz::ThreadState* state;
  size_t parameters;
};
struct OpaqueModule {
  int file;
  void* library;
  int64_t member;
  std::list<OpaqueKernel> kernels;
};
}  // namespace fuseproof::runtime

namespace fuseproof::fuzz {
namespace {

using namespace runtime;

constexpr size_t kAlignment = 256;
/// Each allocation lies between two margins. A store that strays into one fails the launch, as it might on a GPU.
constexpr size_t kMargin = 1024;
constexpr uint8_t kMarginByte = 0xA5;
constexpr int kPersistingBytes = 16384;  ///< Small, so that tests reach a fast tier that is larger.
constexpr size_t kLargestAllocation = size_t{1} << 34;

struct Allocation {
  Bytes memory;
  std::span<uint8_t> bytes;

  bool margins_are_intact() const {
    const auto intact = [](const uint8_t* first) {
      return std::cmp_equal(std::count(first, first + kMargin, kMarginByte), kMargin);
    };
    return intact(bytes.data() - kMargin) && intact(bytes.data() + bytes.size());
  }
};

struct HostDevice {
  bool initialised = false;
  int retains = 0;
  OpaqueContext context;
  bool context_is_current = false;
  std::list<OpaqueStream> streams;
  std::list<OpaqueModule> modules;
  std::list<OpaqueEvent> events;
  std::map<DevicePointer, Allocation> allocations;
  size_t persisting_bytes = 0;
  size_t window_bytes = 0;
  int64_t calls_until_error = -1;
  Result injected = kSuccess;
  Result sticky = kSuccess;  ///< Fails every call that needs the context, for as long as that lives.

  /// Null unless the whole range lies in one allocation.
  uint8_t* find(DevicePointer address, size_t bytes) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    const auto& [base, allocation] = *--after;
    return address - base + bytes <= allocation.bytes.size() ? &allocation.bytes[address - base] : nullptr;
  }
  bool is_busy() const {
    return std::ranges::any_of(streams, [](const OpaqueStream& stream) { return !stream.queue.empty(); });
  }
};

thread_local HostDevice device;

template <class T>
bool holds(const std::list<T>& objects, const T* handle) {
  return std::ranges::any_of(objects, [&](const T& object) { return &object == handle; });
}

Result injected_error() {
  if (device.calls_until_error < 0) return kSuccess;
  return device.calls_until_error-- == 0 ? device.injected : kSuccess;
}

enum class Needs : uint8_t { Nothing, Init, Context };

/// Wraps a driver function in the checks that all share. With `kAlwaysActs`, an injected or sticky error does not stop
/// it.
template <auto kFunction, Needs kNeeds, bool kAlwaysActs = false, class... Args>
Result entry(Args... args) {
  Result error = injected_error();
  if (kNeeds == Needs::Context && device.sticky != kSuccess) error = device.sticky;
  const auto noted = [](Result result) {
    if (device.retains > 0 && std::ranges::count(kStickyErrors, result) > 0) device.sticky = result;
    return result;
  };
  if (error != kSuccess && !kAlwaysActs) return noted(error);
  if (kNeeds != Needs::Nothing && !device.initialised) return kNotInitialized;
  if (kNeeds == Needs::Context && (!device.context_is_current || device.retains == 0)) return kInvalidContext;
  const Result result = kFunction(args...);
  return noted(error != kSuccess ? error : result);
}

Result get_error_name(Result result, const char** name) {
  static const std::map<Result, const char*> names = {{kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                                      {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                      {kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
                                                      {kInvalidImage, "CUDA_ERROR_INVALID_IMAGE"},
                                                      {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                                      {kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
                                                      {kNotFound, "CUDA_ERROR_NOT_FOUND"},
                                                      {kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
                                                      {kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"}};
  *name = names.contains(result) ? names.at(result) : nullptr;
  return *name != nullptr ? kSuccess : kInvalidValue;
}

Result valid_if(bool condition) { return condition ? kSuccess : kInvalidValue; }

Result init(unsigned flags) {
  device.initialised = true;
  return valid_if(flags == 0);
}

Result device_get(int* number, int ordinal) {
  *number = 0;
  return valid_if(ordinal == 0);
}

Result device_get_attribute(int* value, int attribute, int number) {
  static const std::map<int, int> values = {{kComputeCapabilityMajor, 9},
                                            {kComputeCapabilityMinor, 0},
                                            {kMaxPersistingL2Bytes, kPersistingBytes},
                                            {kMaxAccessWindowBytes, 4 * kPersistingBytes}};
  if (number != 0 || !values.contains(attribute)) return kInvalidValue;
  *value = values.at(attribute);
  return kSuccess;
}

Result retain(Context* context, int number) {
  ++device.retains;
  *context = &device.context;
  return valid_if(number == 0);
}

Result release(int /*number*/) {
  if (device.retains == 0) return kInvalidContext;
  if (--device.retains > 0) return kSuccess;
  device.context_is_current = false;
  device.sticky = kSuccess;
  return kSuccess;
}

Result set_current(Context context) {
  device.context_is_current = context == &device.context;
  return device.context_is_current || context == nullptr ? kSuccess : kInvalidContext;
}

Result stream_create(Stream* stream, unsigned flags) {
  if (flags > kStreamNonBlocking) return kInvalidValue;
  *stream = &device.streams.emplace_back();
  return kSuccess;
}

Result synchronize(Stream stream) {
  if (!holds(device.streams, stream)) return kInvalidHandle;
  for (const auto& work : std::exchange(stream->queue, {})) {
    if (const Result result = work(); result != kSuccess) return result;
  }
  return kSuccess;
}

Result stream_destroy(Stream stream) {
  return device.streams.remove_if([&](const OpaqueStream& s) { return &s == stream; }) == 1 ? kSuccess : kInvalidHandle;
}

Result enqueue(Stream stream, std::function<Result()> work) {
  if (!holds(device.streams, stream)) return kInvalidHandle;
  stream->queue.push_back(std::move(work));
  return kSuccess;
}

Result set_limit(int limit, size_t value) {
  if (limit != kLimitOfPersistingL2 || value > kPersistingBytes) return kInvalidValue;
  device.persisting_bytes = value;
  return kSuccess;
}

Result reset_persisting_l2() { return kSuccess; }

Result set_window(Stream stream, int attribute, const AccessWindow* window) {
  if (!holds(device.streams, stream)) return kInvalidHandle;
  if (attribute != kStreamAccessWindow || (window->bytes != 0 && device.find(window->base, window->bytes) == nullptr))
    return kInvalidValue;
  device.window_bytes = window->bytes;
  return kSuccess;
}

Result event_create(Event* event, unsigned /*flags*/) {
  *event = &device.events.emplace_back();
  return kSuccess;
}

Result event_record(Event event, Stream stream) {
  if (!holds(device.events, event)) return kInvalidHandle;
  event->reached.reset();
  return enqueue(stream, [event] {
    if (holds(device.events, event)) event->reached = std::chrono::steady_clock::now();
    return kSuccess;
  });
}

Result elapsed_time(float* milliseconds, Event start, Event end) {
  if (!holds(device.events, start) || !holds(device.events, end)) return kInvalidHandle;
  if (!start->reached || !end->reached) return kNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
  return kSuccess;
}

Result event_destroy(Event event) {
  return device.events.remove_if([&](const OpaqueEvent& e) { return &e == event; }) == 1 ? kSuccess : kInvalidHandle;
}

/// An image is this and then a shared library, since the driver API passes no length.
struct ImageHeader {
  size_t length = 0;
  int64_t member = 0;
};

/// The kernel cache outlives a release, so its key must change with the layout of an image.
std::string image_builder() { return fmt::format("{}\n{}", host_compiler_description(), sizeof(ImageHeader)); }

std::string build_image(const std::string& source, int /*architecture*/) {
  const auto [library, member] = build_for_host(source);
  const ImageHeader header{library.size(), member};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + library;
}

// The file stays open while the module is loaded: dlopen knows libraries by path, and the path is the descriptor.
Result module_load(Module* module, const void* image) {
  ImageHeader header;
  std::memcpy(&header, image, sizeof header);
  const int file = memfd_create("kernels", MFD_CLOEXEC);
  if (file < 0) return kOutOfMemory;
  const bool written = write(file, static_cast<const char*>(image) + sizeof header, header.length) ==
                       static_cast<ssize_t>(header.length);
  void* library = written ? dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library == nullptr) {
    close(file);
    return kInvalidImage;
  }
  *module = &device.modules.emplace_back(OpaqueModule{file, library, header.member, {}});
  return kSuccess;
}

Result get_function(Kernel* kernel, Module module, const char* name) {
  if (!holds(device.modules, module)) return kInvalidHandle;
  void* launch = dlsym(module->library, fmt::format("launch_m{}_{}", module->member, name).c_str());
  const void* parameters = dlsym(module->library, fmt::format("parameters_of_m{}_{}", module->member, name).c_str());
  if (launch == nullptr || parameters == nullptr) return kNotFound;
  *kernel = &module->kernels.emplace_back(OpaqueKernel{reinterpret_cast<void (*)(void**)>(launch),
                                                       static_cast<ThreadState*>(dlsym(module->library, "host_thread")),
                                                       *static_cast<const unsigned*>(parameters)});
  return kSuccess;
}

Result module_unload(Module module) {
  if (!holds(device.modules, module) || device.is_busy()) return kInvalidHandle;
  dlclose(module->library);
  close(module->file);
  device.modules.remove_if([&](const OpaqueModule& m) { return &m == module; });
  return kSuccess;
}

Result mem_alloc(DevicePointer* address, size_t bytes) {
  if (bytes == 0) return kInvalidValue;
  if (bytes > kLargestAllocation) return kOutOfMemory;
  Bytes memory(bytes + (2 * kMargin) + kAlignment, kMarginByte);
  uint8_t* first = memory.data() + kMargin + (kAlignment - (reinterpret_cast<uintptr_t>(memory.data()) % kAlignment));
  *address = reinterpret_cast<uintptr_t>(first);
  device.allocations[*address] = {std::move(memory), {first, bytes}};
  return kSuccess;
}

Result mem_free(DevicePointer address) { return valid_if(!device.is_busy() && device.allocations.erase(address) == 1); }

Result copy(void* to, const void* from, size_t bytes, Stream stream) {
  if (to == nullptr || from == nullptr) return kInvalidValue;
  return enqueue(stream, [=] { return std::memcpy(to, from, bytes) == to ? kSuccess : kInvalidValue; });
}
Result to_device(DevicePointer to, const void* from, size_t bytes, Stream stream) {
  return copy(device.find(to, bytes), from, bytes, stream);
}
Result to_host(void* to, DevicePointer from, size_t bytes, Stream stream) {
  return copy(to, device.find(from, bytes), bytes, stream);
}

Result fill(DevicePointer address, unsigned char byte, size_t bytes, Stream stream) {
  uint8_t* first = device.find(address, bytes);
  if (first == nullptr) return kInvalidValue;
  return enqueue(stream, [=] {
    std::fill_n(first, bytes, byte);
    return kSuccess;
  });
}

Result run_kernel(const OpaqueKernel& kernel, unsigned grid_x, unsigned block_x, std::vector<DevicePointer> arguments) {
  std::vector<void*> pointers;
  for (DevicePointer& argument : arguments) {
    if (device.find(argument, 1) == nullptr) return kIllegalAddress;
    pointers.push_back(&argument);
  }
  const unsigned threads = block_x;
  if (!run_grid(grid_x, threads, *kernel.state, [&] { kernel.launch(pointers.data()); })) return kLaunchFailed;
  const bool in_bounds =
      std::ranges::all_of(device.allocations, [](const auto& entry) { return entry.second.margins_are_intact(); });
  return in_bounds ? kSuccess : kIllegalAddress;
}

Result launch(Kernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
              unsigned block_z, unsigned shared_bytes, Stream stream, void** parameters, void** extra) {
  if (std::ranges::none_of(device.modules, [&](const OpaqueModule& module) { return holds(module.kernels, kernel); }))
    return kInvalidHandle;
  const bool is_one_dimensional = grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1;
  if (!is_one_dimensional || grid_x == 0 || grid_x > kernel::kMaxGridBlocks || block_x == 0 ||
      block_x > kernel::kMaxBlockThreads || shared_bytes != 0 || extra != nullptr) {
    return kInvalidValue;
  }
  std::vector<DevicePointer> arguments(kernel->parameters);
  for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = *static_cast<const DevicePointer*>(parameters[i]);
  return enqueue(stream, [=] { return run_kernel(*kernel, grid_x, block_x, arguments); });
}

}  // namespace

const Driver& host_driver() {
  static const Driver driver = {
      .get_error_name = get_error_name,
      .init = entry<init, Needs::Nothing>,
      .device_get = entry<device_get, Needs::Init>,
      .device_get_attribute = entry<device_get_attribute, Needs::Init>,
      .primary_context_retain = entry<retain, Needs::Init>,
      .primary_context_release = entry<release, Needs::Init, true>,
      .context_set_current = entry<set_current, Needs::Init>,
      .stream_create = entry<stream_create, Needs::Context>,
      .stream_synchronize = entry<synchronize, Needs::Context, true>,
      .stream_destroy = entry<stream_destroy, Needs::Context, true>,
      .module_load_data = entry<module_load, Needs::Context>,
      .module_get_function = entry<get_function, Needs::Context>,
      .module_unload = entry<module_unload, Needs::Context, true>,
      .mem_alloc = entry<mem_alloc, Needs::Context>,
      .mem_free = entry<mem_free, Needs::Context, true>,
      .memcpy_to_device_async = entry<to_device, Needs::Context>,
      .memcpy_to_host_async = entry<to_host, Needs::Context>,
      .memset_async = entry<fill, Needs::Context>,
      .launch_kernel = entry<launch, Needs::Context>,
      .event_create = entry<event_create, Needs::Context>,
      .event_record = entry<event_record, Needs::Context>,
      .event_elapsed_time = entry<elapsed_time, Needs::Context>,
      .event_destroy = entry<event_destroy, Needs::Context, true>,
      .context_set_limit = entry<set_limit, Needs::Context>,
      .context_reset_persisting_l2 = entry<reset_persisting_l2, Needs::Context>,
      .stream_set_attribute = entry<set_window, Needs::Context, true>,
      .build_image = build_image,
      .image_builder = image_builder,
  };
  return driver;
}

void inject_driver_error(int64_t calls_from_now, Result result) {
  device.calls_until_error = calls_from_now;
  device.injected = result;
}

bool withdraw_driver_error() { return std::exchange(device.calls_until_error, -1) >= 0; }

size_t bytes_kept_in_l2() { return std::min(device.persisting_bytes, device.window_bytes); }

int64_t live_driver_objects() {
  return device.retains + std::ssize(device.streams) + std::ssize(device.modules) + std::ssize(device.events) +
         std::ssize(device.allocations) + (device.window_bytes != 0 ? 1 : 0);
}

}  // namespace fuseproof::fuzz
