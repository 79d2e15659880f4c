// What this file takes from NVIDIA's documentation is listed in docs/back-ends.md.

#include "compiler/runtime/executor.h"

#include <algorithm>
#include <utility>

#include "compiler/cuda/emit.h"
#include "compiler/ir/error.h"

namespace fuseproof::runtime {
namespace {

/// These bytes make a NaN in every float dtype, which exposes a byte that no kernel wrote, or one left from the last
/// call.
constexpr unsigned char kPoison = 0xFF;

}  // namespace

Executor::Executor(const Device& device, const plan::Plan& plan)
    : device_(device), driver_(device.driver()), plan_(plan), bases_(plan.spaces.size()), releases_(driver_) {
  load_kernels();
  allocate();
  // Queued work may still use the module and the memory.
  releases_.add("cuStreamSynchronize", [this] { return driver_.stream_synchronize(device_.stream()); });
}

void Executor::load_kernels() {
  std::vector<const plan::Step*> steps;
  plan::for_each_step(plan_.body, [&](const plan::Step& step) { steps.push_back(&step); });
  if (steps.empty()) return;
  const std::string image = device_.image_of(cuda::emit_source(plan_));
  Module module = nullptr;
  check(driver_.module_load_data(&module, image.data()), "cuModuleLoadData");
  releases_.add("cuModuleUnload", [this, module] { return driver_.module_unload(module); });
  for (size_t i = 0; i < steps.size(); ++i) {
    check(driver_.module_get_function(&kernels_[steps[i]], module, cuda::kernel_name(i).c_str()),
          "cuModuleGetFunction");
  }
}

void Executor::allocate() {
  for (plan::SpaceId id : plan_.spaces.ids()) {
    const plan::Space& space = plan_.spaces[id];
    if (space.bytes == 0) continue;  // The driver refuses to allocate nothing.
    check(driver_.mem_alloc(&bases_[id], static_cast<size_t>(space.bytes)), "cuMemAlloc");
    releases_.add("cuMemFree", [this, base = bases_[id]] { return driver_.mem_free(base); });
    if (bases_[id] % static_cast<DevicePointer>(space.alignment) != 0) {
      execution_error("cuMemAlloc gave the space '{}' less than the {}-byte alignment that was proved with", space.name,
                      space.alignment);
    }
    upload(bases_[id], space.data.data(), space.data.size());
    if (space.tier == Tier::L1 && window_.bytes == 0) reserve_l2(bases_[id], space.bytes);
  }
  if (std::ranges::none_of(kernels_, [](const auto& entry) { return has_lookups(*entry.first); })) return;
  check(driver_.mem_alloc(&failed_line_, sizeof(int32_t)), "cuMemAlloc");
  releases_.add("cuMemFree", [this] { return driver_.mem_free(failed_line_); });
}

void Executor::reserve_l2(DevicePointer base, int64_t bytes) {
  const size_t kept = std::min(static_cast<size_t>(bytes), device_.window_bytes());
  const Result result = kept == 0 ? kUnsupportedLimit : driver_.context_set_limit(kLimitOfPersistingL2, kept);
  if (result == kUnsupportedLimit) return;  // The tier is then ordinary memory, which changes no result.
  check(result, "cuCtxSetLimit");
  window_ = {base, kept};
  releases_.add("cuCtxSetLimit", [this] { return driver_.context_set_limit(kLimitOfPersistingL2, 0); });
  releases_.add("cuCtxResetPersistingL2Cache", [this] { return driver_.context_reset_persisting_l2(); });
  releases_.add("cuStreamSetAttribute", [this] {
    const AccessWindow none;
    return driver_.stream_set_attribute(device_.stream(), kStreamAccessWindow, &none);
  });
}

DevicePointer Executor::address_of(plan::ValueId value) const {
  return bases_[plan_.values[value].space] + static_cast<DevicePointer>(plan_.values[value].offset);
}

void Executor::wait() const { check(driver_.stream_synchronize(device_.stream()), "cuStreamSynchronize"); }

// A copy with pageable memory may or may not have finished with the host's bytes when it returns, so both wait.
void Executor::upload(DevicePointer to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  check(driver_.memcpy_to_device_async(to, from, bytes, device_.stream()), "cuMemcpyHtoDAsync");
  wait();
}

void Executor::download(void* to, DevicePointer from, size_t bytes) const {
  if (bytes == 0) return;
  check(driver_.memcpy_to_host_async(to, from, bytes, device_.stream()), "cuMemcpyDtoHAsync");
  wait();
}

bool Executor::is_set(plan::ValueId value, int64_t element) const {
  uint8_t byte = 0;
  download(&byte, address_of(value) + static_cast<DevicePointer>(element), sizeof byte);
  return byte != 0;
}

CallData Executor::run(CallData call) {
  plan::require_matching_inputs(plan_, call);
  const std::vector<plan::SpaceId> boundary = plan::boundary_spaces(plan_);
  for (size_t i = 0; i < call.storages.size(); ++i)
    upload(bases_[boundary[i]], call.storages[i].data(), call.storages[i].size());
  for (plan::SpaceId id : plan_.spaces.ids()) {
    const plan::Space& space = plan_.spaces[id];
    if (space.bytes == 0 || space.kind == plan::SpaceKind::Input || space.kind == plan::SpaceKind::Constant) continue;
    check(driver_.memset_async(bases_[id], kPoison, static_cast<size_t>(space.bytes), device_.stream()),
          "cuMemsetD8Async");
  }

  int32_t failed_line = 0;
  if (failed_line_ != 0) upload(failed_line_, &failed_line, sizeof failed_line);
  enqueue();
  wait();
  if (failed_line_ != 0) download(&failed_line, failed_line_, sizeof failed_line);
  if (failed_line != 0) plan::index_out_of_range(failed_line);

  call.storages.resize(boundary.size());
  for (size_t i = 0; i < boundary.size(); ++i) {
    call.storages[i].resize(static_cast<size_t>(plan_.spaces[boundary[i]].bytes));
    download(call.storages[i].data(), bases_[boundary[i]], call.storages[i].size());
  }
  call.outputs = plan::result_refs(plan_, [&](plan::ValueId flag) { return is_set(flag, 0); });
  call.printed = std::exchange(printed_, {});
  return call;
}

void Executor::enqueue() {
  printed_.clear();
  // A stream has one window, and other plans may have run since.
  if (window_.bytes != 0)
    check(driver_.stream_set_attribute(device_.stream(), kStreamAccessWindow, &window_), "cuStreamSetAttribute");
  execute(plan_.body);
}

void Executor::execute(const plan::Sequence& sequence) {
  for (const plan::Item& item : sequence) std::visit([&](const auto& content) { execute(content); }, item.content);
}

// The driver copies the parameters before the launch returns.
void Executor::execute(const plan::Step& step) const {
  if (!step.kernel) return;  // The emitter has refused such a plan.
  std::vector<DevicePointer> addresses;
  for (const auto* accesses : {&step.reads, &step.writes}) {
    for (const plan::Access& access : *accesses) addresses.push_back(address_of(access.value));
  }
  if (has_lookups(step)) addresses.push_back(failed_line_);
  std::vector<void*> parameters;
  parameters.reserve(addresses.size());
  for (DevicePointer& address : addresses) parameters.push_back(&address);
  check(driver_.launch_kernel(kernels_.at(&step), static_cast<unsigned>(step.kernel->blocks()), 1, 1,
                              static_cast<unsigned>(step.kernel->threads()), 1, 1, 0, device_.stream(),
                              parameters.data(), nullptr),
        "cuLaunchKernel");
}

void Executor::execute(const plan::Branch& branch) {
  if (!branch.condition) unsupported({}, "the branch '{}' has no condition to run by", branch.name);
  execute(is_set(*branch.condition, branch.element) ? branch.then_body : branch.else_body);
}

void Executor::execute(const plan::Print& print) {
  const plan::Tensor& tensor = print.tensor;
  Bytes storage(static_cast<size_t>(elements_in(plan_.values[tensor.value], DType::U8)));
  download(storage.data(), address_of(tensor.value), storage.size());
  printed_.push_back({std::move(storage), tensor.offset, tensor.type});
}

void Executor::execute(const plan::Loop& loop) {
  for (int64_t iteration = 0; iteration < loop.trip_count; ++iteration) {
    if (loop.counter) upload(address_of(*loop.counter), &iteration, sizeof iteration);
    execute(loop.body);
  }
}

}  // namespace fuseproof::runtime
