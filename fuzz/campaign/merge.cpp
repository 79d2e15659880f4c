#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/folder.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

struct Contents {
  std::vector<Finding> findings;
  std::vector<Progress> campaigns;
};

Contents load_contents(const fs::path& folder) {
  Contents contents{load_findings(folder), load_progress(folder)};
  if (contents.findings.empty() && contents.campaigns.empty())
    bad_input({}, "{} is not the --out folder of a campaign: it has no finding and no progress file", folder.string());
  return contents;
}

/// What keeps a folder without new findings from being a success.
void add_gaps(const fs::path& folder, const Contents& contents, std::vector<std::string>& gaps) {
  int64_t checked = 0;
  for (const Progress& progress : contents.campaigns) {
    checked += progress.totals.checked;
    for (const std::string& name : progress.findings) {
      if (!is_finding(folder / name)) gaps.push_back(fmt::format("the finding {} is gone", (folder / name).string()));
    }
    for (const std::string& name : progress.unfinished)
      gaps.push_back(fmt::format("{} had no answer when its campaign had to stop", (folder / name).string()));
  }
  if (checked == 0 && !contents.campaigns.empty())
    gaps.push_back(fmt::format("no case was checked in {}", folder.string()));
}

/// A campaign's identity has its shard as " --shard I/N ".
std::vector<std::string> missing_shards(const std::vector<Progress>& campaigns) {
  constexpr std::string_view kFlag = " --shard ";
  std::map<std::pair<std::string, int64_t>, std::set<int64_t>> present;
  for (const Progress& progress : campaigns) {
    const size_t flag = progress.identity.find(kFlag);
    if (flag == std::string::npos) continue;
    std::istringstream words(progress.identity.substr(flag + kFlag.size()));
    int64_t shard = 0;
    int64_t shards = 0;
    if (char slash = 0; words >> shard >> slash >> shards)
      present[{progress.identity.substr(0, flag), shards}].insert(shard);
  }
  std::vector<std::string> notes;
  for (const auto& [campaign, shards] : present) {
    if (std::ssize(shards) < campaign.second)
      notes.push_back(
          fmt::format("of a campaign's {} shards, only these are here: {}", campaign.second, fmt::join(shards, ", ")));
  }
  return notes;
}

void copy_contents(Contents contents, CampaignFolder& target) {
  // A different finding may have the name already.
  std::map<std::string, std::string> new_names;
  for (Finding& finding : contents.findings) {
    std::string& name = new_names[finding.folder.filename()];
    target.save(finding);
    name = finding.folder.filename();
  }
  for (Progress& progress : contents.campaigns) {
    // Two copies of one campaign have the same cases as far as they go, so the longer holds all of the other.
    const int64_t done = target.claim(progress.identity).totals.cases;
    if (done > 0 && done >= progress.totals.cases) continue;
    for (std::string& name : progress.findings) name = new_names.try_emplace(name, name).first->second;
    target.save(progress);
  }
}

}  // namespace

Summary merge_campaigns(const std::vector<fs::path>& folders, const CampaignSettings& settings) {
  const fs::path& out = settings.out;
  // All are read first, so that a damaged one leaves `out` as it was.
  std::vector<Contents> sources;
  std::ranges::transform(folders, std::back_inserter(sources), load_contents);
  Summary summary;
  for (size_t i = 0; i < folders.size(); ++i) add_gaps(folders[i], sources[i], summary.gaps);
  CampaignFolder target(out);
  for (Contents& contents : sources) copy_contents(std::move(contents), target);

  summary.findings = load_findings(out);
  std::ranges::sort(summary.findings, {},
                    [](const Finding& finding) { return std::tie(finding.number, finding.folder); });
  const std::vector<Progress> campaigns = load_progress(out);
  summary.notes = missing_shards(campaigns);
  for (const Progress& progress : campaigns) {
    summary.totals += progress.totals;
    summary.seconds += progress.seconds;
  }
  if (!summary.findings.empty()) target.save_index(settings.known_file, summary.notes);
  return summary;
}

}  // namespace fuseproof::fuzz
