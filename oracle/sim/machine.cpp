#include "oracle/sim/machine.h"

#include "compiler/ir/error.h"
#include "compiler/plan/printer.h"

namespace fuseproof::sim {

Version Machine::new_lineage(std::string name) {
  lineage_names.push_back(std::move(name));
  return {static_cast<uint32_t>(lineage_names.size() - 1), 0};
}

Buffer Machine::buffer_of(plan::ValueId value, std::optional<DType> dtype) {
  const plan::Value& placed = plan.values[value];
  if (!is_contiguous(placed.type.shape, placed.type.strides))
    unsupported({}, "the simulator runs only plans whose values are contiguous");
  return {&spaces[placed.space],
          describe(placed),
          plan.spaces[placed.space].name,
          placed.offset,
          elements_in(placed, dtype.value_or(placed.type.dtype)),
          dtype.value_or(placed.type.dtype),
          versions[value]};
}

void Machine::report(const Buffer& buffer, int64_t element, bool is_store, uint16_t thread, const std::string& actor,
                     std::optional<Conflict> conflict) const {
  const int64_t size = size_of(buffer.dtype);
  const int64_t base = buffer.thread_stride * thread;
  const int64_t address = base + buffer.offset + (element * size);
  const auto action = [&](int64_t byte) {
    return fmt::format("{} {} element {} of {} at {}+{}", actor, is_store ? "writes" : "reads", element, buffer.name,
                       buffer.space, byte - base);
  };
  if (element < 0 || element >= buffer.elements)
    execution_error("out of bounds: {}, but it has {} elements", action(address), buffer.elements);
  if (address < 0 || address + size > buffer.memory->size()) {
    execution_error("out of bounds: {}, but the space has {} bytes", action(address), buffer.memory->size());
  }
  if (!conflict) execution_error("misaligned: {}", action(address));
  if (conflict->kind != Conflict::Kind::WrongContent) {
    execution_error("race: {}, which thread {} of block {} {} with no barrier between", action(conflict->byte),
                    conflict->thread, conflict->block,
                    conflict->kind == Conflict::Kind::RaceWithWrite ? "writes" : "reads");
  }
  if (conflict->found.lineage == 0)
    execution_error("unwritten read: {}, where nothing was stored", action(conflict->byte));
  execution_error("stale read: {}, which now holds {}{}", action(conflict->byte),
                  conflict->found.lineage == buffer.version.lineage ? "a later version of " : "",
                  lineage_names[conflict->found.lineage]);
}

}  // namespace fuseproof::sim
