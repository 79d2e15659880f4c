#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>

namespace fuseproof::cuda {

/// Relative folders of the PATH are passed over, so that a toolchain is never taken from where a case happens to lie.
inline std::optional<std::filesystem::path> find_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::filesystem::path found = std::filesystem::path(folder) / program;
    if (folder.starts_with('/') && access(found.c_str(), X_OK) == 0) return found;
  }
  return std::nullopt;
}

}  // namespace fuseproof::cuda
