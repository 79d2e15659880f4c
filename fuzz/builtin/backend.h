#pragma once

#include <filesystem>
#include <memory>

#include "compiler/plan/plan.h"
#include "fuzz/cases/target_spec.h"

namespace fuseproof::runtime {
class Device;
}

namespace fuseproof::fuzz {

/// Where programs run. It belongs to the thread that made it.
class Backend {
 public:
  /// Answers "unsupported" if this machine lacks it. An empty `cache_folder` means no kernel cache.
  explicit Backend(BackendKind kind, const std::filesystem::path& cache_folder = {});
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  BackendKind kind() const { return kind_; }
  /// Of the device and the compiler that it uses, if it has them.
  std::string description() const;
  /// Loads the plan once, and runs each call. Not for `Ref`, which runs no plans.
  std::vector<CallData> run(const plan::Plan& plan, std::vector<CallData> calls) const;

 private:
  BackendKind kind_;
  std::unique_ptr<runtime::Device> device_;
};

}  // namespace fuseproof::fuzz
