#pragma once

#include "compiler/fusion/fusion.h"

namespace fuseproof {

/// A set of a fusion's axes, one bit for each.
using AxisSet = uint64_t;

/// The axes along which each term changes.
IdVector<TermId, AxisSet> axes_of_terms(const Fusion& fusion);
AxisSet kept_axes_of(const Fusion& fusion);

/// One sweep along a row. A term that needs the result of a reduction must wait for the next:
///
///   softmax:   pass 0  m = max(x)               saves x
///              pass 1  s = sum(exp(x - m))      saves exp(x - m)
///              pass 2  y = exp(x - m) / s
struct RowPass {
  std::vector<size_t> reductions;
  std::vector<size_t> writes;
  std::vector<TermId> saved = {};      ///< The pass computes these, and leaves them on-chip for later passes.
  std::vector<TermId> row_terms = {};  ///< The pass needs these, and they are the same all along a row.
};

enum class Saving : uint8_t {
  Costly,  ///< Saves whatever is expensive to compute again, or smaller than its operands.
  Loads,   ///< Saves only what it loaded, which may take less room.
};

/// Writes that happen once for each row are in no pass.
std::vector<RowPass> passes_over_rows(const Fusion& fusion, Saving saving = Saving::Costly);

}  // namespace fuseproof
