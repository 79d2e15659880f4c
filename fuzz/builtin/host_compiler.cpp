#include "fuzz/builtin/host_compiler.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "compiler/cuda/search_path.h"
#include "compiler/ir/error.h"
#include "fuzz/system/child.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHostHeader =
#include "host_cuda.cuh.inc"
    ;

/// Optimising takes nine tenths of a build. It makes multiplications and additions fuse as they do on a GPU, so that
/// the error bounds meet that here too.
enum class Effort : uint8_t { Quick, Optimised };

std::string find_compiler(Effort effort) {
  if (const char* chosen = std::getenv("FUSEPROOF_CXX")) return chosen;
  std::array names = {"c++", "g++", "clang++", "clang++-19"};
  // Where neither optimises, Clang is twice as fast as GCC.
  if (effort == Effort::Quick) std::ranges::reverse(names);
  for (const char* name : names) {
    if (const std::optional<fs::path> found = cuda::find_on_path(name)) return *found;
  }
  unsupported({}, "cuda-host needs a C++ compiler on the PATH or in FUSEPROOF_CXX; sim needs none");
}

std::vector<std::string> compiler_command(Effort effort) {
  std::vector<std::string> command = {find_compiler(effort),
                                      "-std=c++17",
                                      "-fno-strict-aliasing",
                                      "-fno-exceptions",
                                      "-w",
                                      "-fPIC",
                                      "-shared",
                                      "-nostdlib"};
  if (effort == Effort::Quick) return command;
  // GCC 12's vectoriser turns a maximum over comparisons of bytes into 255, where it is 1.
  command.insert(command.end(), {"-O2", "-ffp-contract=fast", "-fno-tree-vectorize"});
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

void run_compiler(const std::vector<std::string>& command) {
  Child compiler;
  compiler.start_program(command);
  const auto [status, cause, log] = compiler.finish();
  // Neither a missing compiler nor a lack of memory is a verdict on the kernels.
  if (!status) unsupported({}, "the C++ compiler was stopped by {}", cause);
  if (status == kCannotRun) unsupported({}, "cannot start the C++ compiler: {}", log.substr(0, log.find('\n')));
  if (status != 0) execution_error("the host compiler refused the kernels:\n{}", log);
}

/// A source is the prelude and then its kernels.
size_t start_of_kernels(const std::string& source) {
  return std::min(source.find("extern \"C\" __global__"), source.size());
}

/// Every source numbers its kernels from 0, so macros give them names of their own.
std::string as_member(const std::string& source, int64_t member) {
  constexpr std::string_view kMarker = "__launch_bounds__(";
  std::string before;
  std::string after;
  for (size_t at = source.find(kMarker); at != std::string::npos; at = source.find(kMarker, at + 1)) {
    const size_t start = source.find(')', at) + 2;
    const std::string name = source.substr(start, source.find('(', start) - start);
    before += fmt::format("#define {0} m{1}_{0}\n", name, member);
    after += fmt::format("#undef {0}\nHOST_EXPORT(m{1}_{0})\n", name, member);
  }
  return before + source.substr(start_of_kernels(source)) + after;
}

std::string library_of(const std::string& text, Effort effort) {
  const TemporaryFolder folder;
  std::ofstream file(folder / "kernels.cpp");
  file << kHostHeader << text;
  file.close();
  if (!file) unsupported({}, "cannot write {}", (folder / "kernels.cpp").string());
  std::vector<std::string> command = compiler_command(effort);
  command.insert(command.end(), {folder / "kernels.cpp", "-o", folder / "kernels.so"});
  run_compiler(command);
  return read_file(folder / "kernels.so");
}

struct BuiltAhead {
  std::string library;
  std::map<std::string, int64_t> members;  ///< The key is the source.
};

BuiltAhead built_ahead;

}  // namespace

std::string host_compiler_description() {
  return fmt::format("{}\n{}", fmt::join(compiler_command(Effort::Optimised), " "), kHostHeader);
}

HostImage build_for_host(const std::string& source) {
  if (const auto found = built_ahead.members.find(source); found != built_ahead.members.end())
    return {built_ahead.library, found->second};
  return {library_of(source.substr(0, start_of_kernels(source)) + as_member(source, 0), Effort::Optimised)};
}

void build_ahead_for_host(const std::vector<std::string>& sources) {
  built_ahead = {};
  BuiltAhead built;
  std::string text;
  for (const std::string& source : sources) {
    if (start_of_kernels(source) == source.size()) continue;
    if (text.empty()) text = source.substr(0, start_of_kernels(source));
    if (const auto [entry, is_new] = built.members.try_emplace(source, built.members.size()); is_new)
      text += as_member(source, entry->second);
  }
  try {
    built.library = library_of(text, Effort::Quick);
    built_ahead = std::move(built);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Execution) throw;
  }
}

}  // namespace fuseproof::fuzz
