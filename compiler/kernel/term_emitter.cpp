#include "compiler/kernel/term_emitter.h"

#include <algorithm>

#include "compiler/ir/error.h"

namespace fuseproof {

using kernel::BufferKind;
using kernel::RegId;

TermEmitter TermEmitter::inside(Place place) const {
  TermEmitter inner = *this;
  inner.place_ = std::move(place);
  return inner;
}

const Lanes& TermEmitter::emit(TermId id) {
  if (!emitted_.contains(id))
    emitted_.emplace(id, providers_.contains(id) ? providers_.at(id)() : evaluate(fusion_.terms[id]));
  return emitted_.at(id);
}

std::vector<RegId> TermEmitter::emit_each_lane(TermId id) {
  std::vector<RegId> registers(lanes());
  for (size_t lane = 0; lane < lanes(); ++lane) registers[lane] = emit(id)[lane];
  return registers;
}

Lanes TermEmitter::evaluate(const Term& term) {
  const auto number = static_cast<size_t>(term.integer);
  Lanes result;
  switch (term.kind) {
    case Term::Kind::Reduced: internal_error("the result of a reduction is used before it is complete");
    case Term::Kind::Constant: return {{builder_.constant(term.dtype, term.integer, term.real)}};
    case Term::Kind::Load: return load(term);

    case Term::Kind::Index: {
      const Affine& index = fusion_.positions[number];
      for (size_t lane = 0; lane < (lane_stride(index) == 0 ? 1 : lanes()); ++lane) {
        result.registers.push_back(
            builder_.index_value(index.substitute(place_.point) + (lane_stride(index) * static_cast<int64_t>(lane))));
      }
      break;
    }
    case Term::Kind::Compute: {
      size_t count = 1;
      for (TermId operand : term.operands) count = std::max(count, emit(operand).registers.size());
      for (size_t lane = 0; lane < count; ++lane) {
        kernel::Compute compute{builder_.new_register(term.dtype), term.op, {}};
        for (TermId operand : term.operands) compute.operands.push_back(emit(operand)[lane]);
        result.registers.push_back(compute.result);
        builder_.add({std::move(compute)});
      }
      break;
    }
  }
  return result;
}

bool TermEmitter::differs_by_lane(const std::vector<TermId>& terms) {
  size_t most = 1;
  for (TermId term : terms) most = std::max(most, emit(term).registers.size());
  return most > 1;
}

Lanes TermEmitter::load(const Term& term) {
  const auto number = static_cast<size_t>(term.integer);
  const Fusion::Read& read = fusion_.reads[number];
  Lanes result;
  result.registers.resize(differs_by_lane(term.operands) || lane_stride(read.index) != 0 ? lanes() : 1);
  for (RegId& reg : result.registers) {
    // A load that a lookup skips must still leave its register with a value.
    reg = read.lookups.empty() ? builder_.new_register(term.dtype) : builder_.zero(term.dtype);
  }
  transfer({{BufferKind::Read, number}, read.index, read.lookups, term.operands, read.line, false}, {},
           result.registers);
  return result;
}

void TermEmitter::store(const std::vector<size_t>& writes, const Affine& shift) {
  for (size_t number : writes) emit(fusion_.writes[number].value);
  for (size_t number : writes) {
    const Fusion::Write& write = fusion_.writes[number];
    transfer(
        {{BufferKind::Write, number}, write.index, write.lookups, write.looked_up, write.node->loc.line, write.adds},
        shift, emit_each_lane(write.value));
  }
}

void TermEmitter::transfer(const Access& access, const Affine& shift, std::vector<RegId> registers) {
  const Affine first = access.index.substitute(place_.point) + shift;
  if (!differs_by_lane(access.looked_up)) {
    look_up(access, 0, 0, first, registers);
    return;
  }
  for (size_t lane = 0; lane < registers.size(); ++lane)
    look_up(access, 0, lane, first + (lane_stride(access.index) * static_cast<int64_t>(lane)), {registers[lane]});
}

void TermEmitter::look_up(const Access& access, size_t depth, size_t lane, const Affine& first,
                          const std::vector<RegId>& registers) {
  if (depth < access.lookups.size()) {
    const plan::Lookup& lookup = access.lookups[depth];
    builder_.lookup(emit(access.looked_up[depth])[lane], lookup.extent, access.line, [&](const Affine& coordinate) {
      look_up(access, depth + 1, lane, first + (coordinate * lookup.stride), registers);
    });
    return;
  }
  const int64_t width = lane_stride(access.index) == 1 && !access.adds ? builder_.vector_width(first, registers) : 1;
  builder_.add({kernel::Transfer{access.buffer.kind == BufferKind::Write, access.buffer, first, registers,
                                 lane_stride(access.index), width, access.adds}});
}

}  // namespace fuseproof
