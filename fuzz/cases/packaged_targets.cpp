#include "fuzz/cases/packaged_targets.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cstdlib>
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

std::vector<std::string> python_command(std::string_view module) {
  const char* python = std::getenv("FUSEPROOF_PYTHON");
  // The package that came with this binary goes first, so that an interpreter needs only the compiler under test. It
  // takes the place of the current folder, where a user's file could hide that compiler's module.
  return {python != nullptr && *python != '\0' ? python : "python3", "-c",
          fmt::format("import sys; sys.path[:1] = [sys.argv[1], *filter(None, sys.path[:1])]; import {} as w; w.main()",
                      module),
          python_package_folder()};
}

}  // namespace fuseproof::fuzz
