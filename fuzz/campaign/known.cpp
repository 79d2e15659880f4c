#include "fuzz/campaign/known.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "compiler/ir/text.h"
#include "fuzz/reduce/traits.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::string_view kCaseLine = "#|";
constexpr std::string_view kSeedLine = "# seed-";

std::string with_single_spaces(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string result;
  for (std::string word; words >> word;) result += (result.empty() ? "" : " ") + word;
  return result;
}

/// Stored lists name a class by its bare noun, and leave out plain arithmetic where there is a write.
std::string with_bare_classes(const std::string& cause) {
  const Words needs = needs_in(cause);
  Words bare;
  for (const std::string& need : needs) {
    if (need == kAnyOperator && needs.contains(std::string(kAnyWrite))) continue;
    bare.insert(need.starts_with("any-") ? need.substr(need.find('-') + 1) : need);
  }
  return cause_with(head_of(cause), {bare.begin(), bare.end()});
}

/// Whether its cause says more than how it failed.
bool is_diagnosed(const Finding& finding) {
  const Failure& failure = finding.failure;
  return finding.note.empty() ||
         (failure.setup.target.is_external() ? !needs_in(failure.cause).empty()
                                             : !failure.guilty_pass.empty() && !failure.cause.ends_with(kNotRepeated));
}

bool has_case_to_list(const Finding& finding) {
  const Failure& failure = finding.failure;
  return !failure.setup.target.is_external() && !failure.text.empty() && !failure.cause.ends_with(kNotRepeated);
}

}  // namespace

KnownList::KnownList(const std::string& text) {
  Entry* entry = nullptr;
  bool is_in_case = false;
  for (std::string_view line : lines_of(text)) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const bool was_in_case = std::exchange(is_in_case, entry != nullptr && line.starts_with(kCaseLine));
    if (is_in_case) {
      if (!was_in_case) entry->cases.emplace_back();
      entry->cases.back() += fmt::format("{}\n", line.substr(kCaseLine.size()));
    } else if (uint64_t seed = 0; entry != nullptr && line.starts_with(kSeedLine)) {
      if (std::from_chars(line.begin() + kSeedLine.size(), line.end(), seed).ec == std::errc{})
        entry->seeds.insert(seed);
    } else if (const std::string cause = with_single_spaces(line.substr(0, line.find('#'))); !cause.empty()) {
      entry = &entries_[cause];
    } else if (line.starts_with('#') && line.find(": ") != std::string_view::npos &&
               oracle_named(with_single_spaces(line.substr(1, line.find(": ") - 1)))) {
      // A cause has been commented out, and what follows is not of the one before it.
      entry = nullptr;
    }
  }
  for (const auto& [cause, listed] : entries_) {
    try {
      for (const std::string& one : listed.cases) {
        read_program(one);
        read_directives(one);
      }
    } catch (const Error& error) {
      bad_input({}, "in the --known list, a case under '{}' is not valid: {}", cause, error.what());
    }
  }
}

const KnownList::Entry* KnownList::entry_of(const std::string& cause) const {
  auto found = entries_.find(with_single_spaces(cause));
  if (found == entries_.end()) found = entries_.find(with_bare_classes(cause));
  return found == entries_.end() ? nullptr : &found->second;
}

bool KnownList::still_fails(const std::string& text, const Failure& like, const Limits& limits) const {
  Setup setup = like.setup;
  setup.options = setup_of(text).options;
  setup.options.fault = like.setup.options.fault;
  const auto [outcome, is_new] = outcomes_.try_emplace(like.cause + to_flags(setup) + '\n' + text, true);
  if (!is_new) return outcome->second;
  try {
    const std::vector<Alarm> alarms = Sandbox(limits).judge(text, setup).alarms;
    outcome->second =
        !alarms.empty() && symptom_of(alarms[0]) == symptom_of(like.alarms[0]) && alarms[0].pass == like.alarms[0].pass;
  } catch (const Error& error) {
    // Shards from machines with GPUs may be merged on one without.
    if (error.kind() != ErrorKind::Unsupported) throw;
  }
  return outcome->second;
}

KnownList::Match KnownList::match(const Finding& finding, const Limits& limits) const {
  const Failure& failure = finding.failure;
  const Entry* entry = entry_of(failure.cause);
  if (entry == nullptr) return {};
  if (entry->cases.empty() || !has_case_to_list(finding)) {
    if (is_diagnosed(finding) || entry->seeds.contains(finding.seed)) return {true};
    return {false, "it was not reduced, and it is not one of the listed seeds"};
  }
  const Words outline = outline_of(failure.text);
  bool has_its_like = false;
  for (const std::string& text : entry->cases) {
    if (!std::ranges::includes(outline, outline_of(text))) continue;
    if (still_fails(text, failure, limits)) return {true};
    has_its_like = true;
  }
  return {false, has_its_like ? "the listed cases no longer fail in that way, so this is another bug"
                              : "each listed case needs something that this one does without"};
}

std::vector<Group> group_by_cause(const std::vector<Finding>& findings, const KnownList& known, const Limits& limits) {
  std::map<std::pair<bool, std::string>, Group> by_key;
  for (const Finding& finding : findings) {
    const auto [is_known, why_not_known] = known.match(finding, limits);
    const std::string& cause = finding.failure.cause;
    by_key.try_emplace({is_known, cause}, Group{cause, is_known, {}, why_not_known})
        .first->second.findings.push_back(&finding);
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_key) {
    std::ranges::sort(group.findings, {}, [](const Finding* finding) {
      return std::tuple(!finding->note.empty(), finding->failure.operators, finding->failure.text.size(),
                        finding->number, finding->seed, finding->folder);
    });
    groups.push_back(std::move(group));
  }
  return groups;
}

std::string known_list_of(const std::vector<Finding>& findings) {
  std::string text;
  for (const Group& group : group_by_cause(findings, {}, {})) {
    text += group.cause + "\n";
    std::map<Fault, std::vector<Words>> listed;
    for (const Finding* finding : group.findings) {
      const Failure& failure = finding->failure;
      text += fmt::format("  # {}, operators: {}\n", finding->folder.filename().string(), failure.operators);
      if (!has_case_to_list(*finding)) continue;
      // A case is left out if one that is listed already makes it known.
      const Words outline = outline_of(failure.text);
      std::vector<Words>& others = listed[failure.setup.options.fault];
      if (std::ranges::any_of(others, [&](const Words& other) { return std::ranges::includes(outline, other); }))
        continue;
      others.push_back(outline);
      for (const std::string_view line : lines_of(failure.text))
        text += fmt::format("  {}{}{}\n", kCaseLine, line.empty() ? "" : " ", line);
    }
  }
  return text;
}

}  // namespace fuseproof::fuzz
