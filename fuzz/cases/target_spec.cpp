#include "fuzz/cases/target_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

const PackagedTarget* TargetSpec::packaged() const {
  const auto found = std::ranges::find(packaged_targets(), name.substr(0, name.find(':')), &PackagedTarget::name);
  return is_path() || found == packaged_targets().end() ? nullptr : &*found;
}

std::string TargetSpec::short_name() const { return is_path() ? std::filesystem::path(name).stem().string() : name; }

std::vector<std::string> TargetSpec::command() const {
  if (packaged() == nullptr) return {name};
  const char* python = std::getenv("FUSEPROOF_PYTHON");
  // The package that came with this binary goes first, so that an interpreter needs only the compiler under test. It
  // takes the place of the current folder, where a user's file could hide that compiler's module.
  return {python != nullptr && *python != '\0' ? python : "python3", "-c",
          fmt::format("import sys; sys.path[:1] = [sys.argv[1], *filter(None, sys.path[:1])]; import {} as w; w.main()",
                      packaged()->module),
          python_package_folder()};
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
