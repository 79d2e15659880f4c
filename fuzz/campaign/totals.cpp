#include "fuzz/campaign/totals.h"

#include "fuzz/generate/features.h"

namespace fuseproof::fuzz {

Totals& Totals::operator+=(const Totals& other) {
  cases += other.cases;
  unknown.insert(unknown.end(), other.unknown.begin(), other.unknown.end());
  for (const auto& [key, mean] : other.undecided) undecided[key] += mean;
  for (const auto counts : {&Totals::cases_by_scheduler, &Totals::cases_by_feature, &Totals::cases_by_recipe,
                            &Totals::rewrites, &Totals::refusals}) {
    for (const auto& [name, count] : other.*counts) (this->*counts)[name] += count;
  }
  return *this;
}

int64_t Totals::refused() const {
  int64_t count = 0;
  for (const auto& [reason, with_it] : refusals) count += with_it;
  return count;
}

Totals totals_of(uint64_t seed, const Case& drawn, const Outcome& outcome) {
  Totals totals;
  totals.cases = 1;
  if (outcome.refusal) totals.refusals[*outcome.refusal] = 1;
  if (outcome.verdict() == "unknown" && !outcome.refusal)
    totals.unknown = {{seed, outcome.unknown_because.value_or("")}};
  if (outcome.plans > 0) totals.cases_by_feature["a worker's plan that was proved"] = 1;
  for (std::string_view feature : features_of(drawn.program, drawn.expected))
    totals.cases_by_feature[std::string(feature)] = 1;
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
