#pragma once

#include <algorithm>
#include <cctype>
#include <string>

namespace fuseproof::fuzz {

/// Shows a failure of an external compiler to people who do not have fuseproof.
struct Script {
  std::string name;  ///< Empty if there is none.
  std::string text;
};

/// A worker chooses the name, and it must not lead out of a finding's folder or be that of a case.
inline bool is_script_name(std::string_view name) {
  constexpr std::string_view kStem = "repro.";
  return name.starts_with(kStem) && name != "repro.fuse" && name.size() < 32 &&
         std::ranges::all_of(name.substr(kStem.size()), [](unsigned char c) { return std::isalnum(c) != 0; });
}

}  // namespace fuseproof::fuzz
