#include "oracle/import/full_reads.h"

#include <algorithm>

namespace fuseproof::xla {
namespace {

/// The numbers of one field of "{size=1x32 stride=1x32 pad=0_0x15_0}".
Shape field_of(std::string_view window, std::string_view key) {
  const size_t start = window.find(key);
  return start == std::string_view::npos ? Shape() : numbers_in(window.substr(start, window.find(' ', start) - start));
}

/// Windows that take strides must leave no gap between them, and nothing over at the end.
bool windows_cover(const Instruction& instruction, const Leaf& operand) {
  const std::string_view window = instruction.attribute("window");
  if (window.find('-') != std::string_view::npos || window.find("dilate") != std::string_view::npos) return false;
  const Shape strides = field_of(window, "stride=");
  if (strides.empty()) return true;
  const Shape sizes = field_of(window, "size=");
  const Shape pads = field_of(window, "pad=");
  const size_t rank = operand.sizes.size();
  if (instruction.opcode != "reduce-window" || instruction.leaves.empty()) return false;
  const Shape& counts = instruction.leaves[0].sizes;
  if (strides.size() != rank || sizes.size() != rank || counts.size() != rank) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t low = pads.size() == 2 * rank ? pads[2 * axis] : 0;
    const int64_t end = checked_mul(counts[axis] - 1, strides[axis]) + sizes[axis] - low;
    if (strides[axis] > sizes[axis] || end < operand.sizes[axis]) return false;
  }
  return true;
}

/// Whether each element of the operand bears on some element of the result.
bool keeps_all(const Computation& computation, const Instruction& instruction, size_t position) {
  const std::string& opcode = instruction.opcode;
  const Instruction& operand = computation.instructions[instruction.operands[position]];
  if (opcode == "slice") return false;
  if (opcode == "dynamic-slice" || opcode == "dynamic-update-slice") return position > 0;
  if (opcode == "pad") return instruction.attribute("padding").find('-') == std::string_view::npos;
  if (opcode == "get-tuple-element") return operand.opcode == "reduce" || operand.opcode == "reduce-window";
  if (opcode != "reduce-window" && opcode != "convolution") return true;
  return !operand.is_tuple && (operand.leaves[0].sizes.empty() || windows_cover(instruction, operand.leaves[0]));
}

}  // namespace

bool is_read_in_full(const Module& module, const Computation& computation, const Instruction& instruction,
                     const std::set<size_t>& positions) {
  if (instruction.opcode != "fusion")
    return std::ranges::any_of(positions,
                               [&](size_t position) { return keeps_all(computation, instruction, position); });
  const Computation& fused = *module.called(instruction, "calls")[0];
  std::vector<bool> is_full(fused.instructions.size());
  is_full[fused.root] = true;
  for (size_t at = fused.root + 1; at-- > 0;) {
    const Instruction& inner = fused.instructions[at];
    if (!is_full[at]) continue;
    if (inner.opcode == "parameter" && positions.contains(inner.parameter)) return true;
    for (size_t i = 0; i < inner.operands.size(); ++i) {
      if (keeps_all(fused, inner, i)) is_full[inner.operands[i]] = true;
    }
  }
  return false;
}

}  // namespace fuseproof::xla
