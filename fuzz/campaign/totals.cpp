#include "fuzz/campaign/totals.h"

#include <algorithm>

#include "fuzz/generate/features.h"

namespace fuseproof::fuzz {
namespace {

int64_t sum_of(const std::map<std::string, int64_t>& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

bool is_checked(const Outcome& outcome, Checks checks) {
  if (outcome.verdict() == Verdict::Pass) return !checks.run || outcome.total().elements > 0;
  return std::ranges::any_of(outcome.alarms, [](const Alarm& alarm) {
    return alarm.oracle == Oracle::Checker || alarm.oracle == Oracle::Simulator || alarm.oracle == Oracle::Comparison;
  });
}

}  // namespace

std::string gist_of_unknown(std::string_view reason) {
  if (reason.starts_with("line ")) reason.remove_prefix(std::min(reason.find(": "), reason.size() - 1) + 1);
  if (reason.starts_with("in call ")) reason.remove_prefix(std::min(reason.find(", "), reason.size() - 1) + 1);
  return gist_of(reason);
}

Totals& Totals::operator+=(const Totals& other) {
  cases += other.cases;
  checked += other.checked;
  constexpr size_t kMostUnknownKept = 1000;
  std::set<std::string> kept_reasons;
  for (const UnknownCase& one : other.unknown) {
    const std::string gist = gist_of_unknown(one.reason);
    const bool is_first = !unknown_reasons.contains(gist) && kept_reasons.insert(gist).second;
    if (is_first || unknown.size() < kMostUnknownKept) unknown.push_back(one);
  }
  for (const auto& [key, mean] : other.undecided) undecided[key] += mean;
  for (const auto counts : {&Totals::cases_by_scheduler, &Totals::cases_by_feature, &Totals::cases_by_recipe,
                            &Totals::rewrites, &Totals::refusals, &Totals::unknown_reasons}) {
    for (const auto& [name, count] : other.*counts) (this->*counts)[name] += count;
  }
  return *this;
}

int64_t Totals::refused() const { return sum_of(refusals); }

int64_t Totals::unknown_count() const { return sum_of(unknown_reasons); }

Totals totals_of(uint64_t seed, const Case& drawn, const Outcome& outcome, const Setup& setup) {
  Totals totals;
  totals.cases = 1;
  if (outcome.refusal) totals.refusals[*outcome.refusal] = 1;
  if (outcome.verdict() == Verdict::Unknown && !outcome.refusal) {
    totals.unknown = {{seed, outcome.unknown_because.value_or("")}};
    totals.unknown_reasons[gist_of_unknown(totals.unknown[0].reason)] = 1;
  }
  totals.checked = is_checked(outcome, setup.checks) ? 1 : 0;
  if (setup.target.is_external()) {
    if (outcome.plans > 0) totals.cases_by_feature["a worker's plan that was proved"] = 1;
    if (outcome.graphs > 0) totals.cases_by_feature["a worker's graph that was proved"] = 1;
    if (outcome.proof) totals.cases_by_feature[fmt::format("a proof that is {}", name_of_proof(*outcome.proof))] = 1;
    if (outcome.proof == Verdict::Unknown)
      totals.cases_by_feature["a proof that is unknown: " + gist_of(outcome.unproved_because)] = 1;
    if (outcome.proof && !outcome.was_only_screened) totals.cases_by_feature["a run on the target itself"] = 1;
  }
  for (std::string_view feature : features_of(drawn.program, drawn.expected))
    totals.cases_by_feature[std::string(feature)] = 1;
  if (drawn.is_too_large_to_run) totals.cases_by_feature["indices past 2^31, only proved"] = 1;
  for (std::string_view recipe : drawn.recipes) totals.cases_by_recipe[std::string(recipe)] = 1;
  for (const std::string& scheduler : outcome.schedulers) totals.cases_by_scheduler[scheduler] = 1;
  for (const auto& [pass, count] : outcome.rewrites) totals.rewrites[std::string(name_of(pass))] = count;

  const auto note = [&](std::string_view key, const reference::Tally& tally) {
    if (tally.elements > 0) totals.undecided[std::string(key)] = {tally.fraction(), 1};
  };
  note("all", outcome.total());
  note(drawn.exact_data ? "exact" : "other", outcome.total());
  for (DType dtype : kAllDTypes) note(name_of(dtype), outcome.tallies.at(index_of(dtype)));
  return totals;
}

}  // namespace fuseproof::fuzz
