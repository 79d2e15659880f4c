#pragma once

// A campaign checks case 0, 1, 2, ... of a seed in child processes, and reduces those that fail.
//
//   this process ─┬─ job ── tester                generates and checks one case after another
//    (saves and   │      └─ reducer ── sandbox    made afresh for each failure, while the tester waits
//     counts)     └─ job ── ...
//
// Results are counted and saved in the order of their cases, whichever job is done first. So what a campaign finds
// depends on neither the number of jobs nor timing, and one number says where a killed campaign goes on. With an
// external compiler, which of the findings are reduced does depend on timing (triage.h).

#include "fuzz/campaign/known.h"
#include "fuzz/campaign/totals.h"
#include "fuzz/check/target.h"

namespace fuseproof::fuzz {

struct CampaignSettings {
  uint64_t seed = 1;
  std::optional<int64_t> cases;  ///< Across all shards.
  std::optional<Seconds> time;
  std::optional<int64_t> max_findings;  ///< Known ones do not count.
  GeneratorSettings generator;
  Settings drawn_settings;  ///< The target has these, and the user has not given them.
  int64_t batch = 1;        ///< Cases that an external compiler, or the C++ compiler of `cuda-host`, is given at once.
  int64_t jobs = 1;
  int64_t shard = 0;  ///< It takes the cases whose number leaves this remainder, divided by `shards`.
  int64_t shards = 1;
  Setup setup;  ///< Each case draws its own compiler options, all but the fault.
  Limits limits;
  bool reduces = true;
  bool reduces_lookalikes = false;  ///< See triage.h.
  Seconds reduce_time{120};         ///< For each finding.
  KnownList known;
  std::filesystem::path known_file;  ///< Where that came from.
  std::string fingerprint;           ///< Of the target, if it may change while this program does not.
  std::filesystem::path out;         ///< Where findings are saved. If empty, they are not.
  bool resumes = false;              ///< Whether progress is kept in `out` too.

  /// The flags that decide what programs are made of, each after a space.
  std::string generator_flags() const;
  /// The same with an external target, whose programs are not those of our compiler. `gen` needs these and a case's
  /// seed.
  std::string flags_for_gen() const;
};

struct Summary {
  Totals totals;
  std::vector<Finding> findings;  ///< By case number.
  double seconds = 0;
  int64_t resumed_cases = 0;  ///< Those of the totals that an earlier run checked.
  /// The files of the cases that had no answer when the campaign had to stop. They are not among the totals.
  std::vector<std::filesystem::path> unfinished = {};
  /// Why the totals and findings are not the whole truth, so that having no finding is no success.
  std::vector<std::string> gaps = {};
  std::vector<std::string> notes = {};
};

/// The seed of one case of a campaign.
uint64_t case_seed(uint64_t campaign_seed, int64_t number);

/// Generates and checks cases until a limit is reached. `progress` is called several times a second, and stops the
/// campaign by returning false. The cases that have started get 20 seconds to finish.
Summary run_campaign(const CampaignSettings& settings, const std::function<bool(const Summary&)>& progress = {});

/// Copies the findings and the progress of campaign folders to `settings.out`, and sums up all that is then in it. What
/// is there already is not added again.
Summary merge_campaigns(const std::vector<std::filesystem::path>& folders, const CampaignSettings& settings);

}  // namespace fuseproof::fuzz
