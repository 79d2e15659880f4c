#pragma once

#include "fuzz/harness/sandbox.h"

namespace fuseproof::fuzz {

struct ReplaySettings {
  Flags flags;  ///< These are applied after each case's own.
  int64_t jobs = 1;
  Limits limits;
  std::filesystem::path cache_folder;
};

struct Replayed {
  enum class Status : uint8_t {
    Passed,
    Expected,  ///< It does not pass, in just the way that it says.
    Failed,    ///< It raises an alarm, or passes although it is marked not to.
    Invalid,
    Unknown,
    Skipped,  ///< This machine lacks its target.
  };

  std::filesystem::path file;
  Status status = Status::Passed;
  std::string message = {};  ///< Why, unless it passed. It may have several lines.
  double seconds = 0;
  std::string target = {};  ///< Where it was checked, if it got that far.
  int64_t elements = 0;     ///< That a pass compared.
};

inline constexpr std::array<std::string_view, 6> kReplayStatusNames = {"passed",  "expected", "failed",
                                                                       "invalid", "unknown",  "skipped"};

constexpr std::string_view name_of(Replayed::Status status) { return kReplayStatusNames.at(index_of(status)); }

/// Checks the cases in child processes, and compares what comes of each with what it expects.
std::vector<Replayed> replay(const std::vector<std::filesystem::path>& files, const ReplaySettings& settings);

}  // namespace fuseproof::fuzz
