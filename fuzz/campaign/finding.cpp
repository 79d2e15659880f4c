#include "fuzz/campaign/finding.h"

#include <algorithm>
#include <sstream>

#include "compiler/ir/text.h"

namespace fuseproof::fuzz {

std::string Finding::replay() const {
  if (failure.text.empty()) return fmt::format("fuseproof gen --seed {}", seed);
  return fmt::format("fuseproof check {}{}", shell_quoted(folder / "case.fuse"), to_flags(failure.setup));
}

KnownCauses parse_known_causes(const std::string& text) {
  KnownCauses causes;
  for (const std::string_view line : lines_of(text)) {
    std::istringstream words(std::string(line.substr(0, line.find('#'))));
    std::string cause;
    for (std::string word; words >> word;) cause += (cause.empty() ? "" : " ") + word;
    if (!cause.empty()) causes.insert(cause);
  }
  return causes;
}

std::vector<Group> group_by_cause(const std::vector<Finding>& findings, const KnownCauses& known) {
  std::map<std::pair<bool, std::string>, std::vector<const Finding*>> members;
  for (const Finding& finding : findings)
    members[{known.contains(finding.failure.cause), finding.failure.cause}].push_back(&finding);

  std::vector<Group> groups;
  for (auto& [key, group] : members) {
    std::ranges::sort(group, {}, [](const Finding* finding) {
      return std::tuple(!finding->note.empty(), finding->failure.operators, finding->failure.text.size(),
                        finding->number, finding->seed);
    });
    groups.push_back({key.second, key.first, std::move(group)});
  }
  return groups;
}

}  // namespace fuseproof::fuzz
