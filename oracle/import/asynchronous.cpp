#include "oracle/import/asynchronous.h"

#include <set>

namespace fuseproof::xla {
namespace {

bool overlap(const plan::Value& a, const plan::Value& b) {
  return a.space == b.space && a.offset < b.offset + elements_in(b, DType::U8) &&
         b.offset < a.offset + elements_in(a, DType::U8);
}

}  // namespace

std::optional<Started> started_by(const Instruction& start) {
  static const std::map<std::string_view, std::optional<int64_t>> parts = {{"all-gather-start", 1},
                                                                           {"all-reduce-start", std::nullopt},
                                                                           {"collective-permute-start", 1},
                                                                           {"copy-start", 0},
                                                                           {"recv", 0},
                                                                           {"send", 2}};
  const auto found = parts.find(start.opcode);
  if (found == parts.end()) return std::nullopt;
  Started started{start, found->second};
  Instruction& operation = started.operation;
  operation.opcode = start.opcode.substr(0, start.opcode.rfind("-start"));
  if (!started.part) return started;
  std::erase_if(operation.leaves, [&](const Leaf& leaf) { return leaf.path.empty() || leaf.path[0] != *started.part; });
  if (operation.leaves.empty()) bad_input(start.loc, "the shape of %{} has no result", start.name);
  for (Leaf& leaf : operation.leaves) leaf.path.erase(leaf.path.begin());
  operation.is_tuple = !operation.leaves[0].path.empty();
  return started;
}

bool ends_an_operation(const Instruction& instruction) { return instruction.opcode.ends_with("-done"); }

std::vector<plan::ValueId> busy_values(const Instruction& start, std::span<const plan::Item> steps,
                                       const Values& values) {
  std::set<plan::ValueId> busy;
  for (const plan::Item& item : steps) {
    const auto* step = std::get_if<plan::Step>(&item.content);
    if (step == nullptr) unsupported(start.loc, "%{} runs a branch or a loop asynchronously", start.name);
    std::set<plan::ValueId> own;
    for (const plan::Access& read : step->reads) own.insert(read.value);
    for (const plan::Access& write : step->writes) {
      for (plan::ValueId earlier : busy) {
        const bool is_askew =
            overlap(values[earlier], values[write.value]) && !values.have_one_place(earlier, write.value);
        if (is_askew && !own.contains(earlier))
          unsupported(start.loc, "%{} uses a part of {} again, asynchronously", start.name, values[earlier].name);
      }
    }
    busy.merge(own);
    // A value that the operation has itself replaced is guarded by its successor.
    for (const plan::Access& write : step->writes) {
      std::erase_if(busy, [&](plan::ValueId earlier) { return values.have_one_place(earlier, write.value); });
      busy.insert(write.value);
    }
  }
  return {busy.begin(), busy.end()};
}

}  // namespace fuseproof::xla
