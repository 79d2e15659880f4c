#pragma once

#include <optional>
#include <set>

#include "compiler/plan/affine.h"
#include "oracle/import/hlo.h"

namespace fuseproof::xla {

/// An element of some instruction's result that is needed for one element of a step's result, both as functions of the
/// same bounded variables. Going from an instruction to its operand changes the first and keeps the second.
struct Cursor {
  Shape extents;
  Affine written;   ///< This is the position in the step's result.
  Affine position;  ///< This is the position in the instruction's result, as it would lie in memory.
  std::vector<Affine> coordinates = {};  ///< This is `position` by axis, between `unravel` and `ravel`.
  /// A variable has been cut in two or narrowed, so that the first ones are no longer the step's own axes.
  bool is_remapped = false;
  /// Every point of the cursor is really needed. If not, the cursor has all those that are, and perhaps more.
  bool is_exact = true;
  Affine window_start = {};             ///< The part of `written` that is data, in a `dynamic-update-slice`.
  std::set<size_t> start_sources = {};  ///< The step's operands that a variable stands for, as the start of a window.

  Affine new_variable(int64_t extent);
  /// Returns false if the position's digits carry into each other, so that the coordinates are not affine.
  bool unravel(const Leaf& shape);
  void ravel(const Leaf& shape);

  enum class Range : uint8_t { Empty, Narrowed, NotABox };
  /// Keeps only the points at which a coordinate is at least 0 and below `size`.
  Range narrow(size_t axis, int64_t size);

  /// Whether, at every point, the needed element is the one that is being written.
  bool is_in_step() const;

  auto operator<=>(const Cursor&) const = default;

 private:
  void substitute(VarId var, const Affine& replacement);
  void split_at(int64_t boundary);
};

}  // namespace fuseproof::xla
