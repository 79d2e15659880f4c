#pragma once

// What a failure needs, found by experiment. A reduced program has nothing to spare, but that does not say whether its
// `zero_` is at fault or any write would do. So each statement and dtype is replaced by others of its class, and is
// named by the class only if the program fails with those too.

#include <functional>
#include <optional>

#include "fuzz/reduce/traits.h"

namespace fuseproof::fuzz {

/// Says whether a program has the failure. It returns nothing if the program is invalid, is refused or fails in another
/// way.
using Experiment = std::function<std::optional<bool>(const Program&)>;

/// The words that a reduced program's cause ends with, its statements first.
std::vector<std::string> find_needs(const std::string& text, const Experiment& still_fails);

/// Cuts the program down until it has these needs and nothing else, if it has them and can be cut so. Nothing is run.
std::optional<std::string> only_with(const std::string& text, const Words& needs);

/// Removes the statements or the traits of the caller that meet this need. Returns nothing if there are none, or if
/// they cannot be taken out.
std::optional<std::string> without(const std::string& text, const std::string& need);

}  // namespace fuseproof::fuzz
