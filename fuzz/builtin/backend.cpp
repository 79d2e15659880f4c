#include "fuzz/builtin/backend.h"

#include "compiler/runtime/cuda_driver.h"
#include "compiler/runtime/executor.h"
#include "fuzz/builtin/host_driver.h"
#include "oracle/reference/limits.h"
#include "oracle/sim/simulator.h"

namespace fuseproof::fuzz {
namespace {

/// A GPU can take any number of elements, but its loops run on the host too.
void require_time_for(const plan::Sequence& sequence, reference::Repeats repeats, bool is_on_gpu) {
  for (const plan::Item& item : sequence) {
    if (const auto* step = std::get_if<plan::Step>(&item.content); step != nullptr && !is_on_gpu) {
      located_at({step->lines.empty() ? 0 : step->lines.back(), 1},
                 [&] { repeats.require_time_for(static_cast<double>(element_count(step->domain))); });
    } else if (const auto* loop = std::get_if<plan::Loop>(&item.content)) {
      require_time_for(loop->body, repeats.in_loop(loop->trip_count), is_on_gpu);
    } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      for (const plan::Sequence* arm : {&branch->then_body, &branch->else_body})
        require_time_for(*arm, repeats, is_on_gpu);
    }
  }
}

}  // namespace

Backend::Backend(BackendKind kind, const std::filesystem::path& cache_folder) : kind_(kind) {
  if (kind != BackendKind::Cuda && kind != BackendKind::CudaHost) return;
  const runtime::Driver& driver = kind == BackendKind::Cuda ? runtime::cuda_driver() : host_driver();
  // A missing compiler is reported now, and not once for each program.
  driver.image_builder();
  device_ = std::make_unique<runtime::Device>(driver, cache_folder);
  if (kind == BackendKind::Cuda) device_->require_working_toolkit();
}

Backend::~Backend() = default;

std::string Backend::description() const { return device_ ? device_->description() : ""; }

std::vector<CallData> Backend::run(const plan::Plan& plan, std::vector<CallData> calls) const {
  require_time_for(plan.body, {}, kind_ == BackendKind::Cuda);
  if (!device_) {
    for (CallData& call : calls) call = sim::simulate(plan, std::move(call)).result;
    return calls;
  }
  runtime::Executor executor(*device_, plan);
  for (CallData& call : calls) call = executor.run(std::move(call));
  executor.close();
  return calls;
}

}  // namespace fuseproof::fuzz
