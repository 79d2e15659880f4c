#pragma once

// A corpus is any folder of cases (fuzz/cases/case_file.h). A campaign's folder is one too.

#include <filesystem>
#include <optional>

#include "fuzz/cases/case_file.h"

namespace fuseproof::fuzz {

/// The files themselves, and every `.fuse` file under the folders, in the order of their paths. Hidden folders are left
/// out, and so is the unreduced twin of a finding. A folder without any is bad input.
std::vector<std::filesystem::path> find_cases(const std::vector<std::filesystem::path>& paths);

/// The cause that `add_to_corpus` noted at the top of a case, or "".
std::string recorded_cause_of(std::string_view text);

struct Addition {
  std::filesystem::path source;  ///< A finding's folder, or a case file.
  std::filesystem::path corpus = "corpus/regressions";
  std::string name;                   ///< If empty, it comes from the finding's cause or from the file.
  std::vector<std::string> fails_on;  ///< Targets where it is an expected failure.
};

/// Returns the case's file in the corpus. A different case is never overwritten.
std::filesystem::path add_to_corpus(const Addition& addition);

}  // namespace fuseproof::fuzz
