#pragma once

#include <optional>
#include <set>
#include <string>

#include "compiler/options.h"
#include "fuzz/generate/swarm.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

/// A valid program, with the options to compile it with.
struct Case {
  std::string text;
  Program program;  ///< Parsed from `text`, so its lines are those of the text.
  Options options;
  bool exact_data = false;
  std::set<std::string_view> recipes;     ///< The combinations that were woven in on purpose.
  std::vector<reference::Call> expected;  ///< The reference's result of each call.
  int64_t statements = 0;
  int64_t largest_tensor = 0;  ///< In elements.
};

/// Draws a case of about `statements` statements, or of a random, small number. With `elements`, its first input has
/// about that many.
///
/// Types are right by construction. What depends on the data, such as a division by zero or a condition that rounding
/// could flip, is found by running the reference, and makes the generator draw again.
Case generate(Choices& choices, std::optional<int64_t> statements = std::nullopt, Focus focus = Focus::All,
              std::optional<int64_t> elements = std::nullopt);

/// The case that an input of libFuzzer stands for. Any bytes give a valid one.
Case generate(std::span<const uint8_t> bytes);

}  // namespace fuseproof::fuzz
