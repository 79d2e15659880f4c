#include "cli/summary_printer.h"

#include <algorithm>

#include "cli/json_output.h"
#include "cli/text.h"

namespace fuseproof::cli {
namespace {

constexpr size_t kGroupsShown = 5;
constexpr size_t kUnknownReasonsShown = 10;
/// A longer case was not reduced, and would bury the summary.
constexpr int64_t kLongestCaseShown = 40;

void print_counts(std::string line, const std::map<std::string, int64_t>& counts,
                  const std::function<std::string(int64_t)>& format) {
  constexpr size_t kWidth = 110;
  line += ':';
  for (const auto& [name, count] : counts) {
    const std::string item = fmt::format(" {} {},", name, format(count));
    if (line.size() + item.size() > kWidth) fmt::print("{}\n", std::exchange(line, " "));
    line += item;
  }
  if (!counts.empty()) fmt::print("{}\n", line.substr(0, line.size() - 1));
}

void print_group(const fuzz::Group& group, bool in_full) {
  const fuzz::Finding& finding = *group.findings[0];
  fmt::print("{}{} ({})\n", group.is_known ? "known: " : "", group.cause,
             counted(std::ssize(group.findings), "finding"));
  if (!group.why_not_known.empty()) fmt::print("  the --known list has this cause, but {}\n", group.why_not_known);
  if (in_full) {
    const std::string& text = finding.failure.text;
    if (std::ranges::count(text, '\n') <= kLongestCaseShown) fmt::print("\n{}\n", indented(text, "    "));
    fmt::print("{}{}", indented(explain(finding.failure), "  "), indented(finding.note, "  note: "));
  }
  if (const std::string& script = finding.failure.script.name; !script.empty())
    fmt::print("  script: {}\n", (finding.folder / script).string());
  fmt::print("  {}\n\n", finding.replay());
}

/// The commonest reasons, each with one of its cases.
void print_unknown(const fuzz::Totals& totals, const std::string& generator_flags) {
  std::vector<std::pair<std::string, int64_t>> reasons(totals.unknown_reasons.begin(), totals.unknown_reasons.end());
  std::ranges::sort(reasons, {}, [](const auto& reason) { return std::pair(-reason.second, reason.first); });
  for (const auto& [gist, count] : std::span(reasons).first(std::min(reasons.size(), kUnknownReasonsShown))) {
    const auto gist_of = [](const fuzz::UnknownCase& one) { return fuzz::gist_of_unknown(one.reason); };
    const auto example = std::ranges::find(totals.unknown, gist, gist_of);
    if (example == totals.unknown.end()) continue;
    fmt::print("unknown: {} ({} like it, such as fuseproof gen --seed {}{})\n", example->reason, counted(count, "case"),
               example->seed, generator_flags);
  }
  if (reasons.size() > kUnknownReasonsShown)
    fmt::print("unknown: for {} more reasons, which --json lists\n", reasons.size() - kUnknownReasonsShown);
}

void print_statistics(const fuzz::Totals& totals) {
  if (totals.undecided.empty()) return;
  fmt::print("undecided elements: {:.2f}% ({:.2f}% on exact data, {:.2f}% on the rest)\n  by dtype:",
             100 * totals.undecided_in("all"), 100 * totals.undecided_in("exact"), 100 * totals.undecided_in("other"));
  for (DType dtype : kAllDTypes) {
    const std::string name(name_of(dtype));
    if (totals.undecided.contains(name)) fmt::print(" {} {:.1f}%", name, 100 * totals.undecided_in(name));
  }
  fmt::print("\n");

  const auto share = [&](int64_t cases) {
    return fmt::format("{} ({:.0f}%)", cases, 100 * static_cast<double>(cases) / static_cast<double>(totals.cases));
  };
  const auto plain = [](int64_t count) { return std::to_string(count); };
  print_counts("cases by feature", totals.cases_by_feature, share);
  print_counts("cases by recipe", totals.cases_by_recipe, plain);
  print_counts("cases by scheduler", totals.cases_by_scheduler, plain);
  print_counts("rewrites made", totals.rewrites, plain);
}

Json finding_as_json(const fuzz::Finding& finding) {
  return {{"case", finding.number},
          {"seed", finding.seed},
          {"alarms", alarms_as_json(finding.failure.alarms)},
          {"folder", finding.folder.string()},
          {"replay", finding.replay()},
          {"cause", finding.failure.cause},
          {"guilty_pass", finding.failure.guilty_pass},
          {"operators", finding.failure.operators},
          {"program", finding.failure.text},
          {"note", finding.note}};
}

}  // namespace

std::string counts_of(const fuzz::Summary& summary) {
  const fuzz::Totals& totals = summary.totals;
  return fmt::format("{} cases in {:.1f} s ({:.0f} a second), {}, {} unknown{}, {} checked", totals.cases,
                     summary.seconds, static_cast<double>(totals.cases) / std::max(summary.seconds, 1e-3),
                     counted(std::ssize(summary.findings), "finding"), totals.unknown_count(),
                     totals.refusals.empty() ? "" : fmt::format(", {} refused", totals.refused()), totals.checked);
}

void print_summary(const fuzz::Summary& summary, const std::vector<fuzz::Group>& groups,
                   const std::string& generator_flags) {
  for (size_t i = 0; i < groups.size(); ++i) print_group(groups[i], i < kGroupsShown && !groups[i].is_known);
  print_unknown(summary.totals, generator_flags);
  for (const auto& [reason, count] : summary.totals.refusals)
    fmt::print("refused: {} ({})\n", reason, counted(count, "case"));
  fmt::print("{}\n", counts_of(summary));
  if (summary.resumed_cases > 0)
    fmt::print("{} of these cases were checked before the campaign was resumed\n", summary.resumed_cases);
  if (groups.empty()) print_statistics(summary.totals);
  for (const std::string& note : summary.notes) fmt::print("note: {}\n", note);
  for (const std::string& gap : summary.gaps) fmt::print("incomplete: {}\n", gap);
  for (const std::filesystem::path& file : summary.unfinished) fmt::print("  saved unreduced: {}\n", file.string());
}

void print_summary_as_json(const fuzz::Summary& summary, const std::vector<fuzz::Group>& groups) {
  const fuzz::Totals& totals = summary.totals;
  Json findings = Json::array();
  for (const fuzz::Finding& finding : summary.findings) findings.push_back(finding_as_json(finding));
  Json causes = Json::array();
  for (const auto& [cause, is_known, members, why_not_known] : groups) {
    causes.push_back(
        {{"cause", cause}, {"known", is_known}, {"count", members.size()}, {"simplest", finding_as_json(*members[0])}});
    if (!why_not_known.empty()) causes.back()["not_known_because"] = why_not_known;
  }
  Json unknown = Json::array();
  for (const auto& [seed, reason] : totals.unknown) unknown.push_back({{"seed", seed}, {"reason", reason}});
  Json by_dtype = Json::object();
  for (DType dtype : kAllDTypes) {
    const std::string name(name_of(dtype));
    if (totals.undecided.contains(name)) by_dtype[name] = totals.undecided_in(name);
  }
  print_json({{"cases", totals.cases},
              {"checked", totals.checked},
              {"incomplete", summary.gaps},
              {"unfinished", summary.unfinished},
              {"notes", summary.notes},
              {"findings", findings},
              {"groups", causes},
              {"unknown", totals.unknown_count()},
              {"unknown_reasons", totals.unknown_reasons},
              {"unknown_cases", unknown},
              {"refused", totals.refused()},
              {"refusals", totals.refusals},
              {"undecided_fraction", totals.undecided_in("all")},
              {"undecided_by_data", {{"exact", totals.undecided_in("exact")}, {"other", totals.undecided_in("other")}}},
              {"undecided_by_dtype", by_dtype},
              {"cases_by_scheduler", totals.cases_by_scheduler},
              {"cases_by_feature", totals.cases_by_feature},
              {"cases_by_recipe", totals.cases_by_recipe},
              {"rewrites", totals.rewrites},
              {"seconds", summary.seconds},
              {"resumed_cases", summary.resumed_cases}});
}

}  // namespace fuseproof::cli
