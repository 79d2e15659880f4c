#pragma once

#include <optional>
#include <set>
#include <string>

#include "compiler/options.h"
#include "fuzz/generate/donors.h"
#include "fuzz/generate/swarm.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {

/// A valid program, with the options to compile it with.
struct Case {
  std::string text;
  Program program;  ///< It is parsed from `text`, so its lines are those of the text.
  Options options;
  bool exact_data = false;
  bool is_too_large_to_run = false;       ///< It can only be proved, and `expected` has no elements.
  std::set<std::string_view> recipes;     ///< These recipes were woven in on purpose.
  std::vector<reference::Call> expected;  ///< The reference's result of each call.
  int64_t statements = 0;
  int64_t largest_tensor = 0;  ///< In elements.
};

struct GeneratorSettings {
  std::optional<int64_t> statements = {};  ///< Without this, a case has a random, small number.
  Focus focus = Focus::All;
  std::optional<int64_t> elements = {};  ///< The first input has about this many.
  Capabilities target = Capabilities::of_our_compiler();
  std::shared_ptr<const Donors> donors = {};
  bool draws_huge_sizes = false;  ///< A few cases may then be too large to run.
};

/// Draws a case that the target takes. It is bad input if there seems to be none.
///
/// Types are right by construction. What depends on the data, such as a division by zero or a condition that rounding
/// could flip, is found by running the reference, and makes the generator draw again.
Case generate(Choices& choices, const GeneratorSettings& settings = {});

/// The case that an input of libFuzzer stands for. Any bytes give a valid one.
Case generate(std::span<const uint8_t> bytes);

}  // namespace fuseproof::fuzz
