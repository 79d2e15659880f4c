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
  std::vector<std::filesystem::path> files;  ///< All that belong to a module.
};

/// Every module of which a folder that `--xla_dump_to` has filled, or a folder within it, has any file. A folder with
/// `module.hlo.txt` and `buffer-assignment.txt` has one too. A dump without an optimised module is bad input.
Dump list_dump(const std::filesystem::path& folder);

}  // namespace fuseproof::xla
