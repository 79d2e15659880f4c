#include "compiler/reports/explain.h"

#include <fmt/ranges.h>

#include <map>

#include "compiler/alias/alias_db.h"

namespace fuseproof {
namespace {

std::string describe(const Storage& storage) {
  std::string text = storage.is_input ? ", input" : "";
  if (storage.escapes) text += ", returned";
  std::vector<int> lines;
  for (const Storage::Write& write : storage.writes) {
    if (lines.empty() || lines.back() != write.line) lines.push_back(write.line);
  }
  return lines.empty()
             ? text
             : text + fmt::format(", written on line{} {}", lines.size() > 1 ? "s" : "", fmt::join(lines, ", "));
}

std::string alias_sets(const TypedGraph& graph) {
  const AliasDb aliases = analyse_aliases(graph);
  IdVector<StorageId, std::string> members(aliases.storages.size());
  for (ValueId value : graph.function.values.ids()) {
    for (const Region& region : aliases.regions[value]) {
      std::string& text = members[region.storage];
      text += fmt::format("#     {}{}: ", graph.function.name_of(value), aliases.is_exact[value] ? "" : " (perhaps)");
      text += region.offset ? fmt::format("{} at {}, strides {}\n", to_string(region.type), *region.offset,
                                          to_string(region.type.strides))
                            : "anywhere\n";
    }
  }
  std::string text = "# Alias sets\n";
  for (StorageId id : aliases.storages.ids()) {
    const Storage& storage = aliases.storages[id];
    text += fmt::format("#   the storage of {}{}\n{}", graph.function.name_of(storage.root), describe(storage),
                        members[id]);
  }
  return text;
}

}  // namespace

std::string explain(const Compilation& compilation) {
  std::multimap<int, const Remark*> by_line;
  for (const Remark& remark : compilation.remarks) by_line.emplace(remark.line, &remark);
  std::string text = alias_sets(compilation.optimised) + "# Rewrites, by source line\n";
  for (const auto& [line, remark] : by_line)
    text += fmt::format("#   {}: {} {}: {}\n", line, name_of(remark->pass), remark->was_made ? "made" : "refused",
                        remark->text);
  return text;
}

}  // namespace fuseproof
