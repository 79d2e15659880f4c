#pragma once

#include <filesystem>
#include <set>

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

/// Causes that are no news.
using KnownCauses = std::set<std::string>;

/// One cause a line. A '#' starts a comment.
KnownCauses parse_known_causes(const std::string& text);

/// The findings that have one cause.
struct Group {
  std::string cause;
  bool is_known = false;
  std::vector<const Finding*> findings;  ///< The one with the simplest case first.
};

/// The new ones first, and then by cause.
std::vector<Group> group_by_cause(const std::vector<Finding>& findings, const KnownCauses& known);

}  // namespace fuseproof::fuzz
