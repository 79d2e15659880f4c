#include "oracle/import/lockstep_results.h"

#include <algorithm>

#include "oracle/import/opcodes.h"
#include "oracle/import/updates.h"

namespace fuseproof::xla {
namespace {

bool has_one_thread_for_a_position(const Module& module, const Instruction& instruction) {
  if (instruction.opcode != "fusion") return false;
  const std::vector<Instruction>& fused = module.called(instruction, "calls")[0]->instructions;
  const std::string_view kind = instruction.attribute("kind");
  return kind == "kLoop" || (kind == "kInput" && std::ranges::count(fused, "reduce", &Instruction::opcode) > 0);
}

bool is_in_step(const Needs& needs, const Leaf& result) {
  return std::ranges::all_of(needs.elements, [&](const Need& need) {
    return need.width == result.width && need.packed_bits == result.packed_bits && need.cursor.is_in_step();
  });
}

bool spares(const Module& module, const Computation& computation, const Instruction& instruction,
            const std::set<size_t>& positions, size_t leaf, size_t other) {
  const Leaf& result = instruction.leaves[leaf];
  const Needs needs = trace_needs(module, computation, instruction, positions, other);
  if (needs.is_update && needs.is_target != (leaf == other)) return false;
  if (needs.elements.empty()) return true;
  if (leaf == other || share_threads(module, instruction, leaf, other)) return is_in_step(needs, result);
  if (instruction.attribute("kind") != "kInput" || !has_one_thread_for_a_position(module, instruction)) return false;
  const Computation& fused = *module.called(instruction, "calls")[0];
  return update_at(fused, producer_of(fused, leaf)) == nullptr &&
         std::ranges::all_of(trace_needs_before_reductions(module, computation, instruction, positions, other),
                             [&](const Needs& before) {
                               return !before.is_update &&
                                      element_count(before.domain) == element_count(result.sizes) &&
                                      is_in_step(before, result);
                             });
}

}  // namespace

bool is_opaque(const Instruction& instruction) {
  // XLA generates a Triton kernel from the fusion's own instructions, and a tile is loaded before it is stored.
  return is_library_call(instruction.opcode) ||
         (instruction.attribute("kind") == "kCustom" && !instruction.is_configured_with(R"("kind":"__triton)"));
}

bool share_threads(const Module& module, const Instruction& instruction, size_t leaf, size_t other) {
  if (!has_one_thread_for_a_position(module, instruction)) return false;
  const Computation& fused = *module.called(instruction, "calls")[0];
  return element_count(instruction.leaves[leaf].sizes) == element_count(instruction.leaves[other].sizes) &&
         update_at(fused, producer_of(fused, leaf)) == nullptr &&
         update_at(fused, producer_of(fused, other)) == nullptr;
}

bool may_replace(const Module& module, const Computation& computation, const Instruction& instruction,
                 const std::set<size_t>& positions, size_t leaf) {
  try {
    for (size_t other = 0; other < instruction.leaves.size(); ++other) {
      if (!spares(module, computation, instruction, positions, leaf, other)) return false;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return false;
  }
  return true;
}

}  // namespace fuseproof::xla
