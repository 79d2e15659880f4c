#pragma once

// The operators that work on one row at a time. A row is the elements along the inner axes, in the computed dtype.

#include <vector>

#include "compiler/ir/graph.h"
#include "oracle/reference/bounds.h"

namespace fuseproof::reference {

using Row = std::vector<Element>;

struct RowOperands {
  const Row& row;
  /// This is the row as a later pass over it finds it, which differs from `row` only in a noisy run.
  const Row& reread;
  const Row& weight;  ///< This and `bias` are empty where the statement has none.
  const Row& bias;
};

/// One row of a statement, for the rules that the operator table names. Their floats are rounded afterwards.
struct RowPoint {
  const Node& node;
  DType dtype;
  const Arithmetic& math;
  size_t result;  ///< It says which of the operator's results is wanted.
  RowOperands operands;
};

bool any_undecided(const Row& row);

int64_t integer_sum(const RowPoint& p);
int64_t integer_product(const RowPoint& p);
int64_t largest_integer(const RowPoint& p);
int64_t smallest_integer(const RowPoint& p);
int64_t position_of_largest_integer(const RowPoint& p);
int64_t position_of_smallest_integer(const RowPoint& p);

Element float_sum(const RowPoint& p);
Element float_mean(const RowPoint& p);
Element float_product(const RowPoint& p);
Element variance(const RowPoint& p);
Element largest_float(const RowPoint& p);
Element smallest_float(const RowPoint& p);
Element position_of_largest_float(const RowPoint& p);
Element position_of_smallest_float(const RowPoint& p);

Row running_sums(const RowPoint& p);
Row softmax(const RowPoint& p);
Row log_softmax(const RowPoint& p);
Row layer_norm(const RowPoint& p);
Row rms_norm(const RowPoint& p);

/// One element of a matmul.
Element dot(DType dtype, const Arithmetic& math, const Row& a, const Row& b);

}  // namespace fuseproof::reference
