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

/// A run absorbs each coarser one that leaves no gap, so that a vectorised and a plain walk come out alike.
StridedSet strided_set_of(const Affine& affine, const Shape& extents);

/// Whether it has every multiple of `step` from `low` to `high`, counting from its own first.
bool spans(const StridedSet& strided, int64_t step, int64_t low, int64_t high);

/// Whether each step of `inner` is a whole number of steps along one run of `outer`, and they all stay within it.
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

/// All columns, if the elements of `bytes` at `address` run over the end of a row.
Columns columns_of(const Affine& address, const Shape& extents, int64_t bytes, int64_t period);

/// Columns that have both.
Columns either(const Columns& a, const Columns& b);

}  // namespace fuseproof::checker
