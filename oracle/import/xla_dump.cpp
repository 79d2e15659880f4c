#include "oracle/import/xla_dump.h"

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/ir/error.h"

namespace fuseproof::xla {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOptimised = "after_optimizations";
constexpr std::string_view kSampleModule = "module.hlo.txt";
constexpr std::string_view kSampleAssignment = "buffer-assignment.txt";

/// "module_0003.jit_f.cpu_after_optimizations", if the file is one of the two that are read.
std::optional<std::string> stem_of(const std::string& file) {
  for (const std::string_view suffix : {".txt", "-buffer-assignment.txt"}) {
    if (file.ends_with(fmt::format("{}{}", kOptimised, suffix))) return file.substr(0, file.size() - suffix.size());
  }
  return std::nullopt;
}

/// A module's name may have dots, and so may that of a GPU, as in "sm_9.0a_gpu_after_optimizations".
std::string name_in_stem(const std::string& stem) {
  const size_t gpu = stem.rfind(".sm_");
  return stem.substr(0, gpu != std::string::npos && stem.ends_with("_gpu_after_optimizations") ? gpu : stem.rfind('.'));
}

/// The module that any other file belongs to, as far as its name tells.
std::optional<std::string> name_in_file(const std::string& file) {
  if (const size_t end = file.find(".before_optimizations"); end != std::string::npos) return file.substr(0, end);
  constexpr std::string_view kPrefix = "module_";
  const size_t start = file.find(kPrefix);
  if (start == std::string::npos) return std::nullopt;
  const size_t dot = file.find_first_not_of("0123456789", start + kPrefix.size());
  if (dot == start + kPrefix.size() || dot == std::string::npos || file[dot] != '.') return std::nullopt;
  const size_t end = file.find('.', dot + 1);
  return file.substr(0, end == std::string::npos ? dot : end);
}

bool has_longer(const std::set<std::string>& names, const std::string& name) {
  const auto found = names.lower_bound(name + ".");
  return found != names.end() && found->starts_with(name + ".");
}

class DumpLister {
 public:
  Dump run(const fs::path& folder) && {
    list(folder, "");
    return std::move(dump_);
  }

 private:
  void list(const fs::path& folder, const std::string& prefix) {
    // Links may lead round in a circle.
    if (!seen_.insert(fs::canonical(folder)).second) return;
    std::set<std::string> stems;
    std::set<std::string> others;
    std::set<std::string> folders;
    bool is_sample = false;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string file = entry.path().filename();
      std::error_code ignored;
      if (file.starts_with('.')) continue;
      if (const std::optional<std::string> stem = stem_of(file)) {
        stems.insert(*stem);
      } else if (file == kSampleModule || file == kSampleAssignment) {
        is_sample = true;
      } else if (entry.is_directory(ignored)) {
        folders.insert(file);
        continue;
      } else if (const std::optional<std::string> name = name_in_file(file)) {
        others.insert(*name);
      } else {
        continue;
      }
      dump_.files.push_back(entry.path());
    }

    std::vector<DumpedModule>& modules = dump_.modules;
    if (is_sample) modules.push_back({prefix + "module", folder / kSampleModule, folder / kSampleAssignment});
    for (const std::string& stem : stems)
      modules.push_back(
          {prefix + name_in_stem(stem), folder / (stem + ".txt"), folder / (stem + "-buffer-assignment.txt")});
    for (const std::string& name : others) {
      if (!has_longer(stems, name) && !has_longer(others, name)) modules.push_back({prefix + name});
    }
    for (const std::string& inner : folders) list(folder / inner, prefix + inner + "/");
  }

  Dump dump_;
  std::set<fs::path> seen_;
};

}  // namespace

Dump list_dump(const fs::path& folder) {
  Dump dump = DumpLister().run(folder);
  if (std::ranges::all_of(dump.modules, [](const DumpedModule& module) { return module.hlo.empty(); })) {
    bad_input(
        {}, "this folder is no XLA dump: it has neither *{}.txt, which XLA_FLAGS=--xla_dump_to=DIR writes, nor {}{}",
        kOptimised, kSampleModule, dump.modules.empty() ? "" : ", but only other files of " + dump.modules[0].name);
  }
  return dump;
}

}  // namespace fuseproof::xla
