// Sets of addresses in a form in which most questions about them need no solver.

#pragma once

#include "compiler/ir/shape.h"
#include "compiler/plan/affine.h"

namespace fuseproof::checker {

struct Run {
  int64_t stride;
  int64_t count;
  auto operator<=>(const Run&) const = default;
};

/// The values that an expression takes on a box: `first`, plus any number of steps along each run.
struct StridedSet {
  int64_t first = 0;
  std::vector<Run> runs;
  bool operator==(const StridedSet&) const = default;
};

std::vector<Run> sorted_runs(const Affine& affine, const Shape& extents);

/// A run absorbs each coarser one that leaves no gap, so that a vectorised and a plain loop give the same set.
StridedSet strided_set_of(const Affine& affine, const Shape& extents);

/// Says whether the set has every number from `low` to `high` that is a multiple of `step` away from its own first.
bool spans(const StridedSet& strided, int64_t step, int64_t low, int64_t high);

/// Proves that `inner` is a subset of `outer`, by showing that each of its steps is a whole number of steps along one
/// run of `outer`, and that together they stay within it. False proves nothing.
bool lies_within(const StridedSet& inner, StridedSet outer);

/// With addresses laid out in rows of `period`, the columns that a set of them keeps to.
///
///   a a b b b c      The parts of a cat along an inner axis have ranges that all meet,
///   a a b b b c      but columns of their own.
struct Columns {
  int64_t period = 1;
  int64_t first = 0;
  int64_t last = 0;

  bool meets(const Columns& other) const {
    return period != other.period || (first <= other.last && other.first <= last);
  }
};

/// Returns the columns of the elements of size `bytes` at `address`, or all columns if they run over the end of a row.
Columns columns_of(const Affine& address, const Shape& extents, int64_t bytes, int64_t period);

/// Returns a range of columns that includes both.
Columns either(const Columns& a, const Columns& b);

}  // namespace fuseproof::checker
