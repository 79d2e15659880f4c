#pragma once

// The operators that work on one row at a time. A row is the elements along the inner axes, in the computed dtype.

#include <vector>

#include "compiler/ir/graph.h"
#include "oracle/reference/bounds.h"

namespace fuseproof::reference {

using Row = std::vector<Element>;

struct RowOperands {
  const Row& row;
  /// The row as a later pass over it finds it. Only in a noisy run is that another.
  const Row& reread;
  const Row& weight;  ///< Empty where the statement has none.
  const Row& bias;    ///< Likewise.
};

/// A reduction.
Element reduce_row(const Node& node, DType dtype, const Arithmetic& math, RowOperands operands);

/// A scan, softmax or norm.
Row map_row(const Node& node, DType dtype, const Arithmetic& math, RowOperands operands);

/// One element of a matmul.
Element dot(DType dtype, const Arithmetic& math, const Row& a, const Row& b);

}  // namespace fuseproof::reference
