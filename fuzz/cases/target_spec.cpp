#include "fuzz/cases/target_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

const PackagedTarget* TargetSpec::packaged() const {
  const auto found = std::ranges::find(packaged_targets(), name.substr(0, name.find(':')), &PackagedTarget::name);
  return is_path() || found == packaged_targets().end() ? nullptr : &*found;
}

std::string TargetSpec::short_name() const { return is_path() ? std::filesystem::path(name).stem().string() : name; }

std::vector<std::string> TargetSpec::command() const {
  return packaged() == nullptr ? std::vector{name} : python_command(packaged()->module);
}

bool TargetSpec::is_on_a_gpu() const {
  if (!is_external()) return backend() == BackendKind::Cuda;
  const auto device = options.find("device");
  return device != options.end() && device->second != "cpu";
}

std::string canonical_target_name(const std::string& name) {
  const PackagedTarget* packaged = TargetSpec{name}.packaged();
  return packaged != nullptr && packaged->aliases.contains(name) ? packaged->aliases.at(name) : name;
}

std::string to_flags(const TargetSpec& target) {
  if (target.backend() == BackendKind::Sim) return "";
  std::string flags = " --target " + (target.is_path() ? shell_quoted(target.name) : target.name);
  if (!target.is_external()) return flags;
  for (const auto& [key, value] : target.options) flags += fmt::format(" --target-option {}={}", key, value);
  return flags;
}

}  // namespace fuseproof::fuzz
