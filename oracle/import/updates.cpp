#include "oracle/import/updates.h"

#include <algorithm>
#include <optional>

#include "oracle/import/opcodes.h"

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

/// Whether anything else uses an update's target, or what that is a bitcast of.
bool is_shared(const Computation& fused, size_t target) {
  const std::vector<size_t> uses = count_uses(fused);
  size_t at = target;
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
  std::vector<Update> updates;
  for (size_t leaf = 0; leaf < fusion.leaves.size(); ++leaf) {
    const size_t producer = producer_of(fused, leaf);
    const Instruction* update = update_at(fused, producer);
    if (update == nullptr) continue;
    // A scatter into several arrays has them as its first operands.
    const size_t updated = update->operands[update->is_tuple ? std::min(leaf, update->operands.size() - 1) : 0];
    const Instruction& target = fused.instructions[before_bitcasts(fused, updated)];
    if (target.opcode != "parameter") continue;
    const bool has_bitcasts = update != &fused.instructions[producer] || &target != &fused.instructions[updated];
    updates.push_back({{fusion.leaves[leaf].path, target.parameter, {}}, has_bitcasts, is_shared(fused, updated)});
  }
  return updates;
}

/// XLA lets these calls have the buffer of that operand without a declaration, and otherwise copies the operand first.
std::optional<size_t> operand_taken_over(const Instruction& call) {
  static const std::map<std::string_view, size_t> operands = {{R"("__cusolver$cholesky")", 0},
                                                              {R"("__cublas$triangularSolve")", 1}};
  const auto found = operands.find(call.attribute("custom_call_target"));
  if (found != operands.end()) return found->second;
  return call.opcode == "triangular-solve" ? std::optional<size_t>(1) : std::nullopt;
}

std::vector<Update> updates_of_collective(const Module& module, const Instruction& collective) {
  const std::string& opcode = collective.opcode;
  const bool fills_second_operand =
      opcode == "ragged-all-to-all" || (opcode == "collective-permute" && !collective.attribute("slice_sizes").empty());
  // NCCL reduces in place, but the communicators for a CPU do not promise to.
  const bool may_be_in_place = opcode == "all-reduce" && module.is_for_a_gpu;
  std::vector<Update> updates;
  for (size_t i = 0; i < collective.leaves.size(); ++i) {
    const Shape& path = collective.leaves[i].path;
    if (fills_second_operand) updates.push_back({{path, 1, path}});
    if (may_be_in_place) updates.push_back({{path, i, {}}, true});
  }
  return updates;
}

}  // namespace

size_t producer_of(const Computation& fused, size_t leaf) {
  const Instruction& root = fused.instructions[fused.root];
  if (root.opcode != "tuple") return fused.root;
  if (root.operands.size() != root.leaves.size() || leaf >= root.operands.size())
    unsupported(root.loc, "the results of %{} are nested tuples", root.name);
  return root.operands[leaf];
}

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
  if (instruction.opcode == "fusion") {
    for (Update& found : updates_of_fusion(*module.called(instruction, "calls")[0], instruction)) {
      const auto is_declared = [&](const Update& other) { return other.alias.result_path == found.alias.result_path; };
      if (std::ranges::none_of(updates, is_declared)) updates.push_back(std::move(found));
    }
  }
  if (is_collective(instruction.opcode)) return updates_of_collective(module, instruction);
  if (const std::optional<size_t> operand = operand_taken_over(instruction); operand && updates.empty())
    updates.push_back({{instruction.is_tuple ? Shape{0} : Shape{}, *operand, {}}, true});
  if (is_update(instruction) || instruction.opcode == "sort") {
    for (size_t i = 0; i < instruction.leaves.size(); ++i)
      updates.push_back({{instruction.leaves[i].path, i, {}}, instruction.opcode == "sort"});
  }
  return updates;
}

}  // namespace fuseproof::xla
