#pragma once

#include "oracle/import/hlo.h"

namespace fuseproof::xla {

/// A leaf of an instruction's result that is an operand with some elements changed, and so must have its place.
struct Update {
  Alias alias;
  bool is_optional = false;   ///< If it has a place of its own, it is a result like any other.
  bool is_also_read = false;  ///< The instruction is a fusion that may use the operand in other ways too.
};

/// Finds the updates of a `dynamic-update-slice`, a `scatter` or a `sort`, bare or as a fusion's root, those of the
/// collectives and library calls that are known to work in place, and the declared ones.
std::vector<Update> updates_of(const Module& module, const Instruction& instruction);

/// The instruction of a fusion that computes the result at this place among its leaves.
size_t producer_of(const Computation& fused, size_t leaf);

/// The `dynamic-update-slice` or `scatter` that gives `result`, if its target is a parameter.
const Instruction* update_at(const Computation& computation, size_t result);

}  // namespace fuseproof::xla
