#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/plan/plan.h"
#include "oracle/sim/memory.h"

namespace fuseproof::sim {

/// A value or an on-chip buffer, as an access sees it.
struct Buffer {
  Memory* memory = nullptr;
  std::string name;
  std::string space;
  int64_t offset = 0;  ///< In bytes.
  int64_t elements = 0;
  DType dtype = DType::F32;
  Version version;
  int64_t thread_stride = 0;  ///< Where each thread has a copy of its own, the copies are this many bytes apart.
};

/// The simulated device during one call.
struct Machine {
  const plan::Plan& plan;
  IdVector<plan::SpaceId, Memory> spaces = {};
  IdVector<plan::ValueId, Version> versions = {};  ///< Each value has the version of its latest definition.
  std::vector<std::string> lineage_names = {""};
  Clock clock = {};

  Version new_lineage(std::string name);
  /// The value, as elements of its own dtype or of the given one.
  Buffer buffer_of(plan::ValueId value, std::optional<DType> dtype = std::nullopt);

  /// Checks and records an access to one element of `size` bytes, and returns its address. `actor` names who makes the
  /// access, should there be a report.
  [[gnu::always_inline]] uint8_t* touch(const Buffer& buffer, int64_t size, int64_t element, bool is_store,
                                        uint16_t thread, const std::function<std::string()>& actor) const {
    const int64_t address = (buffer.thread_stride * thread) + buffer.offset + (element * size);
    Memory& memory = *buffer.memory;
    if (element < 0 || element >= buffer.elements || address < 0 || address + size > memory.size() ||
        (address & (size - 1)) != 0)
      report(buffer, element, is_store, thread, actor(), std::nullopt);
    const std::optional<Conflict> conflict = is_store ? memory.note_write(address, size, buffer.version, clock, thread)
                                                      : memory.note_read(address, size, buffer.version, clock, thread);
    if (conflict) report(buffer, element, is_store, thread, actor(), conflict);
    return &memory.bytes()[static_cast<size_t>(address)];
  }

  /// Reports a bad access. If there is no `conflict`, it is the address that is wrong.
  [[noreturn]] void report(const Buffer& buffer, int64_t element, bool is_store, uint16_t thread,
                           const std::string& actor, std::optional<Conflict> conflict) const;
};

}  // namespace fuseproof::sim
