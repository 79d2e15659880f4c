#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// Infers the types of a statement's results from those of its operands, and reports a statement that PyTorch would
/// refuse. The statement must not be an `if` or a `for`.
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
