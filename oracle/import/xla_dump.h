#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fuseproof::xla {

struct DumpedModule {
  std::string name;  ///< Such as "module_0003.jit_f".
  std::filesystem::path hlo;
  std::filesystem::path assignment;
};

/// The modules in a folder that `--xla_dump_to` has filled, or the one in a folder that has `module.hlo.txt` and
/// `buffer-assignment.txt`. A module that lacks one of its two files is bad input.
std::vector<DumpedModule> modules_in(const std::filesystem::path& folder);

}  // namespace fuseproof::xla
