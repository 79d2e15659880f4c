#pragma once

// Judges the result of one call, by the cheapest bounds that can decide it:
//
//   intervals ─────── decide, or are broken ──────────────────► the verdict
//      │ too wide
//   8 noisy runs ──── hold ───────────────────────────────────► the verdict
//      │ broken
//   32 other runs ────────────────────────────────────────────► the verdict
//
// That is done under the strict profile first, and under a target's relaxations only if the result needs them.

#include <map>

#include "oracle/reference/compare.h"

namespace fuseproof::reference {

/// The reference's result of one call. An error in the program is reported as bad input.
Call expected_result(const Program& program, size_t call, const Profile& profile = {});

class Expectation {
 public:
  /// `strict` is the call's `expected_result`. It and the program must outlive this.
  Expectation(const Program& program, size_t call, const Call& strict)
      : program_(program), call_(call), strict_(strict) {}

  /// `actual` may make use of any of the `allowed` relaxations.
  Comparison judge(const CallData& actual, const Profile& allowed = {});

  /// Says why a correct compiler may do anything in this call, if it may.
  std::optional<std::string> undecided_course(const Profile& profile = {});

  /// The bounds that a result must break for `judge` to raise an alarm.
  const Call& final_bounds(const Profile& profile);

  const Call& intervals(const Profile& profile = {});

 private:
  struct Run {
    Call result;
    LossTracker losses;
  };

  const Run& sampled(const Profile& profile, int samples);
  Comparison judge_under(const Profile& profile, const CallData& actual);
  Comparison with_fewest_relaxations(Profile profile, Comparison comparison, const CallData& actual);

  const Program& program_;
  size_t call_;
  const Call& strict_;
  std::map<std::pair<Profile, int>, Run> runs_;  ///< The key is the profile and the number of samples.
};

/// The reference's result of each call. An error in the program is reported as bad input.
std::vector<Call> expected_results(const Program& program, const Profile& profile = {});

/// Makes an expectation for each of those results, which must be of the strict profile.
std::vector<Expectation> expectations_of(const Program& program, const std::vector<Call>& strict);

}  // namespace fuseproof::reference
