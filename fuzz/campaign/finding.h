#pragma once

#include <filesystem>

#include "fuzz/reduce/reduce.h"

namespace fuseproof::fuzz {

/// One failing case of a campaign.
struct Finding {
  int64_t number = 0;  ///< Of the case in its campaign.
  uint64_t seed = 0;   ///< `gen --seed` prints the case.
  Failure failure;
  std::string original = {};          ///< The case before it was reduced.
  std::string note = {};              ///< Why it is not fully reduced, if it is not.
  std::filesystem::path folder = {};  ///< Once it is saved.

  /// A shell command that repeats it.
  std::string replay() const;
};

/// Ends the cause of a failure that did not happen again.
inline constexpr std::string_view kNotRepeated = ", not repeated";

}  // namespace fuseproof::fuzz
