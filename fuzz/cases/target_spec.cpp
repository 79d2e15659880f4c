#include "fuzz/cases/target_spec.h"

#include <cstdlib>
#include <filesystem>

namespace fuseproof::fuzz {

std::string python_package_folder() {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return program.parent_path().parent_path() / "share/fuseproof/python";
}

std::vector<std::string> command_of(const OutsideSpec& spec) {
  if (!spec.is_torch()) return {spec.name};
  const char* python = std::getenv("FUSEPROOF_PYTHON");
  // The package that came with this binary goes first, so that an interpreter needs only torch. It takes the place of
  // the current folder, where a file named torch.py would be imported.
  return {
      python != nullptr && *python != '\0' ? python : "python3", "-c",
      "import sys; sys.path[:1] = [sys.argv[1], *filter(None, sys.path[:1])]; import fuseproof.worker as w; w.main()",
      python_package_folder()};
}

}  // namespace fuseproof::fuzz
