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
#include "oracle/import/tracer.h"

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

/// Returns nothing if an index map is not understood.
std::optional<Needs> needs_of(const Module& module, const Computation& computation, const Instruction& instruction,
                              const std::set<size_t>& positions) {
  if (instruction.is_tuple) return std::nullopt;
  try {
    return trace_needs(module, computation, instruction, positions);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return std::nullopt;
  }
}

bool covers(checker::Proof& proof, const Footprint& write, const plan::Value& value, std::string_view where) {
  return !find_uncovered(proof, byte_by_byte(checker::footprint_of(value)), {byte_by_byte(write)}, where);
}

}  // namespace

void Collisions::add(const plan::Step& step, const Computation& computation, const Instruction& instruction,
                     const std::vector<const Leaves*>& operands) {
  if (step.writes.empty()) return;
  Source source{&computation, &instruction};
  for (size_t position = 0; position < operands.size(); ++position) {
    for (const auto& [path, value] : *operands[position]) source.positions.emplace(value, position);
  }
  sources_.emplace(step.writes[0].value, std::move(source));
}

std::optional<int64_t> Collisions::operator()(checker::Proof& proof, const checker::Collision& collision) const {
  const plan::Step& step = collision.reader;
  // Such a step tests a predicate, or is a call that is made for its effects.
  if (step.writes.empty()) return collision.byte;
  const Source& source = sources_.at(step.writes[0].value);
  std::set<size_t> positions;
  for (auto [next, end] = source.positions.equal_range(collision.victim); next != end; ++next)
    positions.insert(next->second);

  const plan::Value& victim = proof.plan().values[collision.victim];
  const bool is_in_place = collision.is_in_one_step && have_one_place(victim, proof.plan().values[collision.written]);
  if (!is_in_place && is_read_in_full(*module_, *source.computation, *source.instruction, positions))
    return collision.byte;

  const std::string where = describe(step);
  const std::optional<Needs> needs = needs_of(*module_, *source.computation, *source.instruction, positions);
  for (size_t i = 0; needs && i < needs->elements.size(); ++i) {
    const Need& need = needs->elements[i];
    if (!need.cursor.is_exact) continue;
    const std::optional<int64_t> byte = is_in_place
                                            ? find_race(proof, *needs, need, victim, where)
                                            : find_overlap(proof, footprint_of(need, victim), collision.write, where);
    if (byte) return byte;
  }
  const bool needs_some = !needs || !needs->elements.empty();
  if (!is_in_place && needs_some && covers(proof, collision.write, victim, where)) return collision.byte;
  return std::nullopt;
}

}  // namespace fuseproof::xla
