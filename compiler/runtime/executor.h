#pragma once

#include <map>

#include "compiler/plan/plan.h"
#include "compiler/runtime/device.h"

namespace fuseproof::runtime {

/// A plan loaded on a device: one module, and one allocation for each space.
///
/// All work goes to the device's one stream, whose order is what separates the kernels. The host waits only for a
/// branch's condition, a loop's counter, a `print` and the results.
class Executor {
 public:
  /// The device and the plan must outlive the executor.
  Executor(const Device& device, const plan::Plan& plan);
  void close() { releases_.release_all(); }

  /// Copies the inputs in, runs the plan, and returns the inputs' storages followed by the outputs'.
  CallData run(CallData call);

  /// Starts the plan again on what the last call left in device memory, and does not wait for it. Benchmarks use this.
  void enqueue();

 private:
  void check(Result result, std::string_view call) const { runtime::check(driver_, result, call); }
  void load_kernels();
  void allocate();
  void reserve_l2(DevicePointer base, int64_t bytes);
  DevicePointer address_of(plan::ValueId value) const;
  void upload(DevicePointer to, const void* from, size_t bytes) const;
  void download(void* to, DevicePointer from, size_t bytes) const;
  void wait() const;
  bool is_set(plan::ValueId value, int64_t element) const;

  void execute(const plan::Sequence& sequence);
  void execute(const plan::Step& step) const;
  void execute(const plan::Branch& branch);
  void execute(const plan::Loop& loop);
  void execute(const plan::Print& print);

  const Device& device_;
  const Driver& driver_;
  const plan::Plan& plan_;
  std::map<const plan::Step*, Kernel> kernels_;
  IdVector<plan::SpaceId, DevicePointer> bases_;
  DevicePointer failed_line_ = 0;  ///< Kernels report an index that is out of range here.
  AccessWindow window_;  ///< It covers the fast tier, if there is one and the device can keep it in its L2 cache.
  std::vector<Printed> printed_;
  Releases releases_;
};

}  // namespace fuseproof::runtime
