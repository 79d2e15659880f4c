#include "fuzz/outside/fingerprint.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "compiler/runtime/image_cache.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Empty if the file cannot be read: a worker may keep its /proc entries to itself.
std::string text_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

/// The words that could be paths or the names of modules.
std::set<std::string> words_in(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c < 0x80 && std::strchr("_./+-", c) == nullptr; },
      ' ');
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

/// A compiler loads what it has just built, or finds that in its cache.
bool is_in_a_cache(const std::string& path) {
  const auto is_in_path = [&](const std::string& part) { return path.find(part) != std::string::npos; };
  return is_in_path("cache") || std::ranges::any_of(packaged_targets(), [&](const PackagedTarget& target) {
           return std::ranges::any_of(target.caches, is_in_path);
         });
}

/// The files that a worker's code is in, as far as they can be found from outside it. What it writes, such as a log or
/// a cache, must stay out, or it would never resume.
class Code {
 public:
  explicit Code(pid_t process) : process_(fmt::format("/proc/{}", process)) {
    for (const std::string& entry : split(text_of(process_ / "environ"), '\0')) {
      if (entry.starts_with("PYTHONPATH=")) module_folders_ = split(entry.substr(entry.find('=') + 1), ':');
    }
  }

  /// Also what it names and, if it is Python, what it imports from its own folder or the PYTHONPATH.
  void add_script(const fs::path& path) {
    constexpr uintmax_t kLargestScript = 1 << 20;
    std::error_code error;
    const fs::path file = fs::canonical(path, error);
    if (error || !fs::is_regular_file(file, error) || !seen_.insert(file).second) return;
    const std::string text = fs::file_size(file, error) > kLargestScript ? "" : text_of(file);
    if (text.empty()) {
      add_stamp(file);
      return;
    }
    parts_.insert(fmt::format("{} {:x}", file.filename().string(), runtime::digest_of(text)));
    if (text.find('\0') != std::string::npos) return;
    for (const std::string& name : words_in(text)) {
      for (const fs::path& named : {fs::path(name), file.parent_path() / fs::path(name).relative_path()})
        add_if_code(named);
      if (name.find('/') != std::string::npos) continue;
      const std::string module = name.substr(0, name.find('.'));
      add_module(file.parent_path(), module);
      for (const std::string& folder : module_folders_) add_module(folder, module);
    }
  }

  void add_package(const fs::path& folder) {
    std::error_code error;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
      if (entry.path().extension() == ".py" && seen_.insert(fs::weakly_canonical(entry.path(), error)).second)
        parts_.insert(fmt::format("{} {:x}", entry.path().filename().string(), runtime::digest_of(text_of(entry))));
    }
  }

  /// The program that it has become, the scripts that this was given, and the libraries that it has loaded.
  void add_process() {
    for (const std::string& word : split(text_of(process_ / "cmdline"), '\0')) add_if_code(word);
    for (const std::string& line : split(text_of(process_ / "maps"), '\n')) {
      const size_t path = line.find('/');
      if (path == std::string::npos || line.find(" r-xp ") > path) continue;
      if (!is_in_a_cache(line)) add_stamp(line.substr(path));
    }
  }

  uint64_t digest() const {
    std::string all;
    for (const std::string& part : parts_) all += part + '\n';
    return runtime::digest_of(all);
  }

 private:
  void add_if_code(const fs::path& path) {
    if (path.extension() == ".py" || path.extension() == ".sh" || access(path.c_str(), X_OK) == 0) add_script(path);
  }

  void add_module(const fs::path& folder, const std::string& module) {
    std::error_code ignored;
    if (module.empty()) return;
    add_script(folder / (module + ".py"));
    if (fs::exists(folder / module / "__init__.py", ignored)) add_package(folder / module);
  }

  /// For a file that is too large to read each time.
  void add_stamp(const fs::path& file) {
    std::error_code error;
    const uintmax_t size = fs::file_size(file, error);
    const fs::file_time_type time = fs::last_write_time(file, error);
    if (!error) parts_.insert(fmt::format("{} {} {}", file.string(), size, time.time_since_epoch().count()));
  }

  fs::path process_;
  std::vector<std::string> module_folders_;
  std::set<fs::path> seen_;
  std::set<std::string> parts_;
};

/// A user's own worker may well drive the compiler of a packaged target, so the variables of all of them count.
std::string compiler_variables() {
  std::set<std::string> settings;
  for (const std::string& entry : split(text_of("/proc/self/environ"), '\0')) {
    const auto starts_it = [&](const std::string& prefix) { return entry.starts_with(prefix); };
    for (const PackagedTarget& target : packaged_targets()) {
      if (std::ranges::any_of(target.variables, starts_it) && entry.find("_DIR=") == std::string::npos)
        settings.insert(entry);
    }
  }
  std::string text;
  for (const std::string& setting : settings) text += setting + '\n';
  return text;
}

}  // namespace

uint64_t digest_of_worker(const TargetSpec& spec, pid_t process) {
  Code code(process);
  if (spec.is_path()) {
    code.add_script(spec.name);
    code.add_process();
  } else {
    code.add_package(python_package_folder());
  }
  return code.digest() ^ runtime::digest_of(compiler_variables());
}

}  // namespace fuseproof::fuzz
