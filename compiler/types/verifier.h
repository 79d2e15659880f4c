#pragma once

#include "compiler/ir/graph.h"
#include "compiler/ir/numbers.h"
#include "compiler/types/infer.h"

namespace fuseproof {

/// Checks that each value is defined once, under its own name, and used only where it is visible, and that the types
/// fit. Returns those types.
TypeTable verify_function(const Function& function, const std::vector<TensorType>& arguments);

/// The graph of one call in primitive statements, as our compiler takes it. The graph must have been verified.
Function primitive_form(const Function& graph, const Passed& passed);

/// The type of every value of a graph that may take numbers.
TypeTable types_in_call(const Function& graph, const Passed& passed);

/// What a call passes, as the compiler's rules find it. A program without an `inputs` block has one call.
Passed passed_by(const Program& program, size_t call);

/// Checks every `inputs` block, and the graph against each of them.
void verify_program(const Program& program);

/// The declared types of the parameters of a graph that has no `inputs` block.
std::vector<TensorType> declared_types(const Function& graph);

}  // namespace fuseproof
