// An asynchronous operation may touch its buffers at any time between its start and its end. It runs where it starts,
// and its end reads again all that it touched:
//
//   %s = all-gather-start(%x)       reads %x, writes %y       catches a value under %y that is read meanwhile
//   ...
//   %y = all-gather-done(%s)        reads %x and %y           catches a write on either of them meanwhile

#pragma once

#include <optional>
#include <span>

#include "oracle/import/xla_values.h"

namespace fuseproof::xla {

/// An operation with a pair of opcodes of its own, such as `all-gather-start`.
struct Started {
  Instruction operation;  ///< This is the instruction that would do the same at once.
  /// Its result is this part of the start's tuple, or else the whole.
  std::optional<int64_t> part;
};

std::optional<Started> started_by(const Instruction& start);

bool ends_an_operation(const Instruction& instruction);

/// The values that must be left alone until an operation of these steps has ended.
std::vector<plan::ValueId> busy_values(const Instruction& start, std::span<const plan::Item> steps,
                                       const Values& values);

}  // namespace fuseproof::xla
