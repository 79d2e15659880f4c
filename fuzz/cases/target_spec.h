#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/named.h"
#include "fuzz/cases/packaged_targets.h"

namespace fuseproof::fuzz {

/// Where the plans of our own compiler run.
enum class BackendKind : uint8_t { Ref, Sim, CudaHost, Cuda };

inline constexpr auto kBackends = std::to_array<Named<BackendKind>>({
    {BackendKind::Ref, "ref", "the reference interpreter"},
    {BackendKind::Sim, "sim", "the simulated GPU"},
    {BackendKind::CudaHost, "cuda-host", "the CUDA text, on the CPU"},
    {BackendKind::Cuda, "cuda", "a GPU"},
});

constexpr std::string_view name_of(BackendKind kind) { return name_in(kBackends, kind); }

using TargetOptions = std::map<std::string, std::string>;

/// What `--target` and `--target-option` select.
struct TargetSpec {
  /// A back end stands for our own compiler. Any other name is that of a packaged target, or the path of a worker.
  std::string name{name_of(BackendKind::Sim)};
  TargetOptions options = {};

  std::optional<BackendKind> backend() const { return value_in(kBackends, name); }
  bool is_external() const { return !backend(); }
  bool is_path() const { return name.find('/') != std::string::npos; }
  const PackagedTarget* packaged() const;

  /// A case names it so in an expectation. For a worker this is the stem of its file.
  std::string short_name() const;
  /// The program and arguments that start the worker of an external target.
  std::vector<std::string> command() const;
  bool is_on_a_gpu() const;

  auto operator<=>(const TargetSpec&) const = default;
};

/// The name under which a target is stored and marked, if it has several.
std::string canonical_target_name(const std::string& name);

/// The flags that select it, each after a space, as a shell would read them.
std::string to_flags(const TargetSpec& target);

}  // namespace fuseproof::fuzz
