#pragma once

// The numbers that a call passes to the graph, and the formulas over them and over the sizes of its tensors. They mean
// what they do in Python. Nothing but a worker sees them: all else is given the graph of one call, with their values.

#include <optional>
#include <string_view>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// "float", "int" and "bool" stand for f64, i64 and bool.
std::optional<DType> number_type_named(std::string_view name);
std::string_view name_of_number_type(DType dtype);

std::optional<NumberOp> number_op_named(std::string_view name);
std::string_view name_of(NumberOp op);

/// The argument must be symbolic.
DType dtype_of_symbol(const Argument& symbol);

/// Reports operands that do not fit the operator. The tensor of a `size` must be a parameter whose id is its position,
/// as the parser makes them.
Argument make_formula(NumberOp op, ArgumentList operands);

/// What one call passes to a function.
struct Passed {
  std::vector<TensorType> tensors;
  ArgumentList numbers = {};
};

/// Gives each symbolic number among the arguments its value.
void evaluate_numbers(ArgumentList& arguments, const Passed& passed);

bool has_symbolic_numbers(const Function& graph);

/// The graph of one call. Its values keep their numbers. It is bad input if the call's numbers do not fit.
Function specialised(Function graph, const Passed& passed);

}  // namespace fuseproof
