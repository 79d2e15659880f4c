#include "oracle/import/xla_dump.h"

#include <set>

#include "compiler/ir/error.h"

namespace fuseproof::xla {

std::vector<DumpedModule> modules_in(const std::filesystem::path& folder) {
  constexpr std::string_view kModule = "after_optimizations";
  std::set<std::string> stems;
  bool is_sample = false;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    is_sample |= name == "module.hlo.txt" || name == "buffer-assignment.txt";
    for (const std::string_view suffix : {".txt", "-buffer-assignment.txt"}) {
      if (name.ends_with(fmt::format("{}{}", kModule, suffix)) && !name.starts_with('.'))
        stems.insert(name.substr(0, name.size() - suffix.size()));
    }
  }
  std::vector<DumpedModule> modules;
  if (is_sample) modules.push_back({"module", folder / "module.hlo.txt", folder / "buffer-assignment.txt"});
  for (const std::string& stem : stems)
    modules.push_back(
        {stem.substr(0, stem.rfind('.')), folder / (stem + ".txt"), folder / (stem + "-buffer-assignment.txt")});
  if (modules.empty()) {
    bad_input({},
              "this folder is no XLA dump: it has neither *{}.txt, which XLA_FLAGS=--xla_dump_to=DIR writes, nor "
              "module.hlo.txt",
              kModule);
  }
  for (const DumpedModule& module : modules) {
    for (const std::filesystem::path& file : {module.hlo, module.assignment}) {
      if (!exists(file)) bad_input({}, "the dump is incomplete: it lacks {}", file.filename().string());
    }
  }
  return modules;
}

}  // namespace fuseproof::xla
