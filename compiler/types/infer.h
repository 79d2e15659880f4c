#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// The types of a statement's results, given those of its operands. It reports a statement that PyTorch would refuse.
/// Not for `if` and `for`.
std::vector<TensorType> infer_results(const Node& node, const TypeTable& types);

/// The type of every value when the function is called with `arguments`.
TypeTable infer_types(const Function& function, const std::vector<TensorType>& arguments);

/// The bounds of an `arange`, whichever way they were spelled.
struct Range {
  Argument start;
  Argument end;
  Argument step;
};
Range range_of(const Node& arange);

}  // namespace fuseproof
