#pragma once

// The findings that are no news. A list is what a campaign writes to `groups.txt`, or any part of it:
//
//   checker: race, in fuse        a cause
//     # seed-123, operators: 1    a finding that had it
//     #| graph(%x: f32[64]) ...   and for our own compiler, perhaps that finding's case
//
// docs/campaigns.md says what counts as evidence that a finding is one of these.

#include <map>

#include "fuzz/campaign/finding.h"

namespace fuseproof::fuzz {

class KnownList {
 public:
  KnownList() = default;
  /// A case in it that is not valid is bad input.
  explicit KnownList(const std::string& text);

  bool has_cause(const std::string& cause) const { return entry_of(cause) != nullptr; }

  struct Match {
    bool is_known = false;
    std::string why_not_known = {};  ///< If it is not, although its cause is listed.
  };

  /// May check the list's cases, each once, in a worker process.
  Match match(const Finding& finding, const Limits& limits) const;

 private:
  struct Entry {
    std::set<uint64_t> seeds;
    std::vector<std::string> cases;
  };

  const Entry* entry_of(const std::string& cause) const;
  bool still_fails(const std::string& text, const Failure& like, const Limits& limits) const;

  std::map<std::string, Entry> entries_;
  mutable std::map<std::string, bool> outcomes_;  ///< By cause, flags and case.
};

/// The findings that have one cause.
struct Group {
  std::string cause;
  bool is_known = false;
  std::vector<const Finding*> findings;  ///< The one with the simplest case first.
  std::string why_not_known = {};        ///< As for a match.
};

/// The new ones first, and then by cause.
std::vector<Group> group_by_cause(const std::vector<Finding>& findings, const KnownList& known, const Limits& limits);

/// The list that makes just these findings known.
std::string known_list_of(const std::vector<Finding>& findings);

}  // namespace fuseproof::fuzz
