#include "oracle/import/updates.h"

#include <algorithm>

namespace fuseproof::xla {
namespace {

bool is_update(const Instruction& instruction) {
  return (instruction.opcode == "dynamic-update-slice" || instruction.opcode == "scatter") &&
         instruction.operands.size() >= 2;
}

size_t before_bitcasts(const Computation& computation, size_t at) {
  while (computation.instructions[at].opcode == "bitcast" && !computation.instructions[at].operands.empty())
    at = computation.instructions[at].operands[0];
  return at;
}

std::vector<size_t> count_uses(const Computation& computation) {
  std::vector<size_t> uses(computation.instructions.size());
  for (const Instruction& instruction : computation.instructions) {
    for (size_t operand : instruction.operands) ++uses[operand];
  }
  return uses;
}

/// Whether anything else uses the update's target, or what that is a bitcast of.
bool has_shared_target(const Computation& fused, const Instruction& update) {
  const std::vector<size_t> uses = count_uses(fused);
  size_t at = update.operands[0];
  while (uses[at] == 1 && fused.instructions[at].opcode == "bitcast") at = fused.instructions[at].operands[0];
  return uses[at] > 1;
}

/// The GPU back end wraps a sort in a fusion. A parameter that only the sort uses is sorted in place, as by a bare one.
std::vector<Update> updates_of_sort(const Computation& fused, const Instruction& sort) {
  const std::vector<size_t> uses = count_uses(fused);
  std::vector<Update> updates;
  for (size_t i = 0; i < std::min(sort.operands.size(), sort.leaves.size()); ++i) {
    const Instruction& operand = fused.instructions[sort.operands[i]];
    if (operand.opcode == "parameter" && uses[sort.operands[i]] == 1 && !operand.is_tuple &&
        operand.leaves[0].minor_to_major == sort.leaves[i].minor_to_major)
      updates.push_back({{sort.leaves[i].path, operand.parameter, {}}, true});
  }
  return updates;
}

std::vector<Update> updates_of_fusion(const Computation& fused, const Instruction& fusion) {
  const Instruction& root = fused.instructions[fused.root];
  if (root.opcode == "sort") return updates_of_sort(fused, root);
  if (fusion.is_tuple) {
    if (is_update(root) ||
        std::ranges::any_of(root.operands, [&](size_t part) { return update_at(fused, part) != nullptr; }))
      unsupported(fusion.loc, "%{} is a fusion with several results that updates an operand", fusion.name);
    return {};
  }
  const Instruction* update = update_at(fused, fused.root);
  if (update == nullptr) return {};
  const Instruction& target = fused.instructions[before_bitcasts(fused, update->operands[0])];
  const bool has_bitcasts = update != &root || &target != &fused.instructions[update->operands[0]];
  return {{{{}, target.parameter, {}}, has_bitcasts, has_shared_target(fused, *update)}};
}

}  // namespace

const Instruction* update_at(const Computation& computation, size_t result) {
  const Instruction& update = computation.instructions[before_bitcasts(computation, result)];
  const bool is_found =
      is_update(update) &&
      computation.instructions[before_bitcasts(computation, update.operands[0])].opcode == "parameter";
  return is_found ? &update : nullptr;
}

std::vector<Update> updates_of(const Module& module, const Instruction& instruction) {
  std::vector<Update> updates;
  for (Alias& alias : parse_aliases(instruction.attribute("output_to_operand_aliasing"), instruction.loc))
    updates.push_back({std::move(alias), false, instruction.opcode == "fusion"});
  if (instruction.opcode == "fusion" && updates.empty())
    return updates_of_fusion(*module.called(instruction, "calls")[0], instruction);
  if (instruction.opcode == "triangular-solve") updates.push_back({{{}, 1, {}}, true});
  // XLA lets this call have its operand's buffer without a declaration, and otherwise copies the operand first.
  if (instruction.attribute("custom_call_target") == R"("__cusolver$cholesky")" && updates.empty())
    updates.push_back({{instruction.is_tuple ? Shape{0} : Shape{}, 0, {}}, true});
  if (is_update(instruction) || instruction.opcode == "sort") {
    for (size_t i = 0; i < instruction.leaves.size(); ++i)
      updates.push_back({{instruction.leaves[i].path, i, {}}, instruction.opcode == "sort"});
  }
  return updates;
}

}  // namespace fuseproof::xla
