#pragma once

#include <set>

#include "compiler/plan/plan.h"
#include "oracle/import/hlo.h"

namespace fuseproof::xla {

/// A leaf of an instruction's result that is an operand with some elements changed, and so must have its place.
struct Update {
  Alias alias;
  bool is_optional = false;  ///< With a place of its own, it is a result like any other.
};

/// Those of a `dynamic-update-slice` or a `scatter`, bare or as a fusion's root, of a `sort`, and the declared ones.
std::vector<Update> updates_of(const Module& module, const Instruction& instruction);

/// How a step with one result reads the operand that lies exactly where that result goes.
struct IndexMaps {
  Shape domain;
  std::optional<std::vector<Affine>> write;
  std::vector<plan::Access> reads;  ///< Without their value. One without an index reads out of step with the write.
};

/// `positions` are the operands that hold that value. Its use as the target of an update is no read.
IndexMaps index_maps_of(const Module& module, const Computation& computation, const Instruction& instruction,
                        const std::set<size_t>& positions);

}  // namespace fuseproof::xla
