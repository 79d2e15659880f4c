#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace fuseproof {

/// Prints text that parses back to the same program.
std::string print_program(const Program& program);

/// The definitions of the custom operators that these functions need.
std::string print_operators(const Function& graph, const std::vector<Function>& calls = {});

/// Prints just a `graph`. With `types`, a comment beside each statement gives the types of its results.
std::string print_graph(const Function& graph, const TypeTable* types = nullptr);

/// "add(%x, %y, alpha=2)": a statement without its results or blocks. Equal calls print alike.
std::string print_call(const Function& function, const Node& node);

/// The shortest text that reads back as this float, and as a float rather than an integer.
std::string print_real(double real);

}  // namespace fuseproof
