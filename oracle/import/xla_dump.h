#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fuseproof::xla {

struct DumpedModule {
  std::string name;  ///< Such as "module_0003.jit_f", after the path of its folder within the dump.
  /// Both are empty if the dump has other files of the module, but neither of these. Otherwise one may be missing.
  std::filesystem::path hlo = {};
  std::filesystem::path assignment = {};
};

struct Dump {
  std::vector<DumpedModule> modules;
  std::vector<std::filesystem::path> files;  ///< These are all the files that belong to a module.
};

/// Lists every module that has a file in a folder which `--xla_dump_to` has filled, or in a folder within it. A folder
/// with `module.hlo.txt` and `buffer-assignment.txt` counts as a module too. A dump without an optimised module is bad
/// input.
Dump list_dump(const std::filesystem::path& folder);

}  // namespace fuseproof::xla
