// A write over an operand is a hazard in two ways:
//
//   - A result lies exactly on an operand of its own instruction, and one element of the result needs what another
//     replaces. XLA shares buffers like this on purpose, so only an exact index map shows a mistake.
//   - Any other write lands on bytes that the instruction needs. That includes a result which lies askew on an operand,
//     since XLA compiles each kernel on the promise that it does not.

#include "oracle/import/xla_collisions.h"

#include <algorithm>

#include "compiler/plan/printer.h"
#include "oracle/checker/coverage.h"
#include "oracle/import/full_reads.h"
#include "oracle/import/lockstep_results.h"

namespace fuseproof::xla {
namespace {

using checker::Footprint;

Footprint footprint_of(const Need& need, const plan::Value& operand) {
  return {need.cursor.extents, {}, (need.cursor.position * need.width) + operand.offset, need.width};
}

/// Finds a byte that one point of the step needs, and another writes.
std::optional<int64_t> find_race(checker::Proof& proof, const Needs& needs, const Need& need,
                                 const plan::Value& operand, std::string_view where) {
  checker::Query query{"in-place-by-index-map"};
  const Footprint needed = footprint_of(need, operand);
  const Footprint window{needs.domain, {}, needs.write, 1};
  const checker::Instance reader(query, needed);
  const checker::Instance writer(query, window);
  const Affine element = writer.address() + reader(need.cursor.window_start);
  const Affine written = (element * needs.result_width) + operand.offset;
  query.formula = checker::less(reader.address(), written + needs.result_width) &&
                  checker::less(written, reader.address() + need.width) &&
                  !checker::equal(element, reader(need.cursor.written));
  const std::optional<checker::Point> point = proof.find(query, where);
  return point ? std::optional(std::max(reader.address().at(*point), written.at(*point))) : std::nullopt;
}

/// Returns nothing if an index map is not understood, or does not count whole bytes.
std::optional<Needs> needs_of(const Module& module, const Computation& computation, const Instruction& instruction,
                              const std::set<size_t>& positions, size_t leaf) {
  if (instruction.is_tuple && instruction.opcode != "fusion") return std::nullopt;
  try {
    Needs needs = trace_needs(module, computation, instruction, positions, leaf);
    for (Need& need : needs.elements)
      need.cursor.is_exact = need.cursor.is_exact && need.packed_bits == 0 && instruction.leaves[leaf].packed_bits == 0;
    return needs;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return std::nullopt;
  }
}

/// A device receives into its result while it still sends its operand.
bool exchanges_at_once(const Instruction& instruction) {
  return instruction.opcode == "all-to-all" || instruction.opcode == "collective-permute";
}

bool covers(checker::Proof& proof, const Footprint& write, const plan::Value& value, std::string_view where) {
  return !find_uncovered(proof, byte_by_byte(checker::footprint_of(value)), {byte_by_byte(write)}, where);
}

}  // namespace

void Collisions::add(const plan::Step& step, const Computation& computation, const Instruction& instruction,
                     const std::vector<const Leaves*>& operands, const Leaves& results) {
  if (step.writes.empty()) return;
  Source source{&computation, instruction, results};
  for (size_t position = 0; position < operands.size(); ++position) {
    for (const auto& [path, value] : *operands[position]) source.positions.emplace(value, position);
  }
  sources_.emplace(step.writes[0].value, std::move(source));
}

std::optional<int64_t> Collisions::operator()(checker::Proof& proof, const checker::Collision& collision) const {
  const plan::Step& step = collision.reader;
  // Such a step tests a predicate, ends an asynchronous operation, or is a call that is made for its effects.
  if (step.writes.empty()) return collision.byte;
  const Source& source = sources_.at(step.writes[0].value);
  std::set<size_t> positions;
  for (auto [next, end] = source.positions.equal_range(collision.victim); next != end; ++next)
    positions.insert(next->second);

  const plan::Value& victim = proof.plan().values[collision.victim];
  const bool is_in_place = collision.is_in_one_step && have_one_place(victim, proof.plan().values[collision.written]);
  const Instruction& instruction = source.instruction;
  if (is_in_place ? exchanges_at_once(instruction)
                  : is_read_in_full(*module_, *source.computation, instruction, positions))
    return collision.byte;

  const std::string where = describe(step);
  const size_t written = is_in_place ? leaf_of(instruction, source.results, collision.written) : 0;
  bool needs_some = false;
  for (size_t other = 0; other < instruction.leaves.size(); ++other) {
    if (is_in_place && other != written && !share_threads(*module_, instruction, written, other)) continue;
    std::optional<Needs> needs = needs_of(*module_, *source.computation, instruction, positions, other);
    needs_some = needs_some || !needs || !needs->elements.empty();
    if (!needs) continue;
    if (is_in_place) needs->result_width = instruction.leaves[written].width;
    for (const Need& need : needs->elements) {
      if (!need.cursor.is_exact) continue;
      const std::optional<int64_t> byte = is_in_place
                                              ? find_race(proof, *needs, need, victim, where)
                                              : find_overlap(proof, footprint_of(need, victim), collision.write, where);
      if (byte) return byte;
    }
  }
  if (!is_in_place && needs_some && covers(proof, collision.write, victim, where)) return collision.byte;
  return std::nullopt;
}

}  // namespace fuseproof::xla
