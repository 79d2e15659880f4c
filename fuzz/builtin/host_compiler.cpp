#include "fuzz/builtin/host_compiler.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "compiler/ir/error.h"

namespace fuseproof::sim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHostHeader =
#include "host_cuda.cuh.inc"
    ;

std::string find_compiler() {
  if (const char* chosen = std::getenv("FUSEPROOF_CXX")) return chosen;
  const char* path = std::getenv("PATH");
  for (const char* name : {"c++", "g++", "clang++", "clang++-19"}) {
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (access((fs::path(folder) / name).c_str(), X_OK) == 0) return fs::path(folder) / name;
    }
  }
  unsupported({}, "cuda-host needs a C++ compiler on the PATH or in FUSEPROOF_CXX; sim needs none");
}

std::vector<std::string> compiler_command() {
  // Multiplications and additions fuse as they do on a GPU, so that the error bounds meet that here too.
  std::vector<std::string> command = {
      find_compiler(), "-std=c++17", "-O2",      "-ffp-contract=fast", "-fno-strict-aliasing", "-fno-exceptions", "-w",
      "-fPIC",         "-shared",    "-nostdlib"};
  // GCC 12's vectoriser turns a maximum over comparisons of bytes into 255, where it is 1.
  command.emplace_back("-fno-tree-vectorize");
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) command.emplace_back("-mfma");
#endif
  return command;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code ignored;
    std::string pattern = fs::temp_directory_path(ignored) / "fuseproof-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr)
      unsupported({}, "cannot make the folder {}: {}", pattern, std::strerror(errno));
    path_ = pattern;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  fs::path operator/(const char* name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// No shell is involved, so no path needs quoting.
bool succeeds(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) unsupported({}, "cannot start the C++ compiler {}: {}", command[0], std::strerror(failure));
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) unsupported({}, "lost the C++ compiler: {}", std::strerror(errno));
  }
  // Ctrl-C or a lack of memory is no verdict on the kernels.
  if (WIFSIGNALED(status)) unsupported({}, "the C++ compiler was stopped by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0;
}

std::string contents_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string entry_points(const std::string& source) {
  constexpr std::string_view kMarker = "__launch_bounds__(";
  std::string text;
  for (size_t at = source.find(kMarker); at != std::string::npos; at = source.find(kMarker, at + 1)) {
    const size_t name = source.find(')', at) + 2;
    text += fmt::format("HOST_EXPORT({})\n", source.substr(name, source.find('(', name) - name));
  }
  return text;
}

}  // namespace

std::string host_compiler_description() {
  return fmt::format("{}\n{}", fmt::join(compiler_command(), " "), kHostHeader);
}

std::string build_for_host(const std::string& source) {
  const TemporaryFolder folder;
  std::ofstream file(folder / "kernels.cpp");
  file << kHostHeader << source << entry_points(source);
  file.close();
  if (!file) unsupported({}, "cannot write {}", (folder / "kernels.cpp").string());
  std::vector<std::string> command = compiler_command();
  command.insert(command.end(), {folder / "kernels.cpp", "-o", folder / "kernels.so"});
  if (!succeeds(command, folder / "log"))
    execution_error("the host compiler refused the kernels:\n{}", contents_of(folder / "log"));
  return contents_of(folder / "kernels.so");
}

}  // namespace fuseproof::sim
