#pragma once

// A campaign's folder. Several campaigns may share one, even at the same time.
//
//   seed-N/case.fuse       the reduced case, with its options
//          original.fuse   the case as it was generated
//          finding.txt     the alarms, the guilty pass and the command that repeats it
//          finding.json    all of that, for programs
//   progress-X.json        how far one campaign has come
//   groups.txt             the findings by cause
//   unfinished-N.fuse      a case that had no answer when its campaign had to stop
//
// A finding is written under another name and then renamed, so whenever the process dies it is whole or absent.

#include "fuzz/campaign/known.h"
#include "fuzz/campaign/totals.h"

namespace fuseproof::fuzz {

bool is_finding(const std::filesystem::path& folder);

/// Of "seed-123" or "seed-123-2". It is 0 for any other name.
uint64_t seed_in_name(const std::string& name);

Finding load_finding(const std::filesystem::path& folder);

/// In the order of their names.
std::vector<Finding> load_findings(const std::filesystem::path& campaign);
std::vector<Progress> load_progress(const std::filesystem::path& campaign);

/// For writing. The folder is made when something is first stored.
class CampaignFolder {
 public:
  explicit CampaignFolder(std::filesystem::path path) : path_(std::move(path)) {}

  /// Takes charge of one campaign's progress until the object goes, and returns what is stored of it.
  Progress claim(const std::string& identity);
  void save(const Progress& progress);

  /// Fills in its `folder`. Saving it again changes nothing, and a different finding is never overwritten.
  void save(Finding& finding);

  /// Returns the file, which holds the finding's original case.
  std::filesystem::path save_unfinished(const Finding& finding);
  void remove_unfinished(const std::vector<std::string>& names) const;

  /// If `groups.txt` is the known list, it is left as it is, and a note says where the index went instead.
  void save_index(const std::filesystem::path& known_file, std::vector<std::string>& notes);

 private:
  enum class Wait : uint8_t { Yes, No };

  bool lock(off_t byte, int16_t type, Wait wait);
  void save_while_locked(Finding& finding) const;

  std::filesystem::path path_;
  Descriptor locks_;  ///< Byte 0 is locked while a finding or the index is saved, and one other for each claim.
};

}  // namespace fuseproof::fuzz
