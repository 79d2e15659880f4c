#pragma once

#include "compiler/ir/graph.h"
#include "compiler/types/infer.h"

namespace fuseproof {

/// Checks that each value is defined once, under its own name, and used only where it is visible, and that the types
/// fit. Returns those types.
TypeTable verify_function(const Function& function, const std::vector<TensorType>& arguments);

/// Checks every `inputs` block, and the graph against each of them.
void verify_program(const Program& program);

/// The declared types of the parameters of a graph that has no `inputs` block.
std::vector<TensorType> declared_types(const Function& graph);

}  // namespace fuseproof
