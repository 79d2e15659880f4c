// Translation validation: the compiled graph gives the source's outputs, input storages, sharing and printed values.
//
//   run both graphs on terms (lockstep.cpp) ── the terms are equal ─────────────────────────────► safe
//      │ they differ
//   is one side an input's byte or a constant, the other another, with no branch? ──────────────► unsafe
//      │ no
//   run both in the reference (counterexample.cpp) ── some data give different results ─────────► unsafe
//      │ none was found
//   unknown
//
// Arithmetic is uninterpreted, so terms can differ where the graphs agree, as `a + b` and `b + a` do. A difference
// alone is therefore no witness.

#pragma once

#include <functional>

#include "oracle/checker/checker.h"
#include "oracle/checker/rewrites/difference.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::checker {

/// Which compiler made the graph. Pairing the two graphs' branches and loops is a hint, and no proof rests on it.
enum class Origin : uint8_t {
  /// Ours keeps each statement's place in the source, by which they are paired. The proof of its plan finds overlaps.
  Builtin,
  /// This graph was read from another text, so they are paired in order. It may come without a plan, so it must itself
  /// keep to the language's rule that a write does not overlap what it reads.
  External,
};

/// Both graphs must have passed the verifier for that signature.
struct Translation {
  const Function& source;
  const Function& compiled;
  const Signature& signature;
  Origin origin = Origin::Builtin;
  /// Makes the arguments of a real call, if there is one. It is asked only when a counterexample is sought.
  std::function<reference::Call()> arguments = {};
  /// A counterexample must lie beyond the liberties that the compiler has declared.
  reference::Profile profile = {};
};

Report check_rewrites(const Translation& translation);

/// Answers "unsupported" if the terms can be shown neither equal nor different.
std::optional<Difference> find_difference(const Translation& translation);

/// Says on which data the graphs give different results, if a short search finds any.
std::optional<std::string> find_counterexample(const Translation& translation);

}  // namespace fuseproof::checker
