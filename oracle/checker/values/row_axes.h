// A graph's fold has one variable, which counts the points of the reduced axes in row-major order. These functions go
// between that and a variable for each axis, over which the indices of the body are affine.

#pragma once

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

struct RowAxes {
  Shape shape;  ///< No axis has the size 1.
  std::vector<AtomId> variables = {};
  Variables all = {};

  /// Gives each axis a variable that is not in `taken`.
  static RowAxes of(Indices& indices, Shape shape, const Variables& taken);
  Index position() const;
};

/// Returns the axes that a graph's fold runs over.
Shape axes_of(const Terms& terms, const Term& fold);

/// Returns the fold's body over the variables of its axes.
TermId body_over(Terms& terms, const Term& fold, const RowAxes& axes);

/// Folds the body over the first `count` points of the axes, taken in this order.
TermId fold_over(Terms& terms, ScalarOp op, const std::vector<AtomId>& axes, Index count, TermId body);

}  // namespace fuseproof::checker::values
