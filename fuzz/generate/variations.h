#pragma once

// Changes to a whole program, once it is drawn. Each is a guess, and gives nothing if the result is no valid program.

#include "compiler/ir/graph.h"
#include "fuzz/generate/choices.h"

namespace fuseproof::fuzz {

/// Some of the graph's numbers follow from one that the caller passes, and that changes from call to call.
std::optional<Program> with_passed_number(Program program, Choices& choices);

/// One size changes from call to call, and the graph asks an input for it.
std::optional<Program> with_changing_size(Program program, Choices& choices);

/// One size grows until an index needs more than 31 bits. Such a program can be proved, but not run.
std::optional<Program> with_huge_size(const Program& program, Choices& choices);

}  // namespace fuseproof::fuzz
