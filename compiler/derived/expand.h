#pragma once

// Turns a function into one of primitive statements, which is all that the reference, the checker and our compiler
// know:
//
//   numbers and formulas        take their values in this call (compiler/ir/numbers.h)
//   derived operators, out=     give way to their definitions (definitions.h)
//   while                       becomes a `for` round an `if`
//   grad                        becomes the backward pass (tape.h)
//
// This defines the language, so like the parser it is shared, and part of the trusted base. It has no type rules of its
// own: the oracle and the compiler each expand a function for themselves.

#include "compiler/derived/builder.h"
#include "compiler/ir/numbers.h"

namespace fuseproof::derived {

/// Whether `expanded` would change anything.
bool needs_expanding(const Function& function);

/// The function must have passed the verifier, which leaves to this only the mistakes in the use of `grad`. The values
/// that the function names keep their names, and every statement stands at the place of the one that it came from.
Function expanded(const Function& function, const Passed& passed, Typing typing, Reader reader);

struct Expansion {
  Function function;
  TypeTable types;
};

/// The same with the type of every value, which takes a pass even over a function that is primitive already.
Expansion expanded_with_types(const Function& function, const Passed& passed, Typing typing, Reader reader);

}  // namespace fuseproof::derived
