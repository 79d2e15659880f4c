#include "fuzz/cases/packaged_targets.h"

#include <nlohmann/json.hpp>

#include <filesystem>

namespace fuseproof::fuzz {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PackagedTarget, name, module, help, aliases, baseline, script, remedy, variables,
                                   caches)

std::span<const PackagedTarget> packaged_targets() {
  constexpr std::string_view kTable =
#include "targets.json.inc"
      ;
  static const std::vector<PackagedTarget> targets = nlohmann::json::parse(kTable);
  return targets;
}

std::string python_package_folder() {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return program.parent_path().parent_path() / "share/fuseproof/python";
}

}  // namespace fuseproof::fuzz
