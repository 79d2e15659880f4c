#include <algorithm>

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
    std::erase_if(progress.findings, [&](const std::string& name) { return !new_names.contains(name); });
    for (std::string& name : progress.findings) name = new_names.at(name);
    target.save(progress);
  }
}

}  // namespace

Summary merge_campaigns(const std::vector<fs::path>& folders, const fs::path& out) {
  // All are read first, so that a damaged one leaves `out` as it was.
  std::vector<Contents> sources;
  std::ranges::transform(folders, std::back_inserter(sources), load_contents);
  CampaignFolder target(out);
  for (Contents& contents : sources) copy_contents(std::move(contents), target);

  Summary summary{{}, load_findings(out)};
  std::ranges::sort(summary.findings, {},
                    [](const Finding& finding) { return std::tie(finding.number, finding.folder); });
  for (const Progress& progress : load_progress(out)) {
    summary.totals += progress.totals;
    summary.seconds += progress.seconds;
  }
  if (!summary.findings.empty()) target.save_index();
  return summary;
}

}  // namespace fuseproof::fuzz
