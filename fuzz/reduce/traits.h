#pragma once

// We cannot switch off the passes of an external compiler, so its bugs are told apart by what their programs need.

#include <set>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

/// One thing that a program has: a statement, a dtype, an argument that is not the default, or a fact of its shapes or
/// its caller.
struct Trait {
  enum class Kind : uint8_t { Statement, Dtype, Argument, Other };

  Kind kind;
  /// Its own name and then those of ever wider classes, such as "f16", "any-float" and "any-dtype".
  std::vector<std::string> names;
  size_t statement = 0;  ///< For a statement or an argument, this is its number among `Candidate::sites()`.
};

inline constexpr std::string_view kAnyWrite = "any-write";
inline constexpr std::string_view kAnyView = "any-view";
inline constexpr std::string_view kAnyCopy = "any-copy";
inline constexpr std::string_view kAnyConstant = "any-constant";
inline constexpr std::string_view kAnyReduction = "any-reduction";
inline constexpr std::string_view kAnyOperator = "any-operator";
inline constexpr std::string_view kAnyFloat = "any-float";
inline constexpr std::string_view kAnyInteger = "any-integer";
inline constexpr std::string_view kAnyDtype = "any-dtype";

/// Returns a trait for each occurrence, so a simpler program has fewer. The program must be valid.
std::vector<Trait> traits_of(const std::string& text);

using Words = std::set<std::string>;

/// All names of the traits.
Words words_of(const std::vector<Trait>& traits);

/// How the program uses memory, such as "any-write", "for" and "shared-inputs". Its arithmetic is left out.
Words outline_of(const std::string& text);

}  // namespace fuseproof::fuzz
