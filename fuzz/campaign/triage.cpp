#include "fuzz/campaign/triage.h"

#include <algorithm>

#include "compiler/ir/parser.h"

namespace fuseproof::fuzz {

void Triage::learn(const Finding& finding) {
  const Failure& failure = finding.failure;
  if (!failure.setup.is_outside() || !finding.note.empty()) return;
  by_cause_.try_emplace(failure.cause, failure.alarms[0], telling_traits_of(parse_program(failure.text)), finding.seed);
}

void Triage::file_if_familiar(Finding& finding, const Traits& traits) {
  const Alarm& alarm = finding.failure.alarms[0];
  const std::string* cause = nullptr;
  Precedent* closest = nullptr;
  for (auto& [its_cause, precedent] : by_cause_) {
    const Alarm& other = precedent.alarm;
    if (std::tie(other.oracle, other.kind, other.pass) != std::tie(alarm.oracle, alarm.kind, alarm.pass)) continue;
    if (!std::ranges::includes(traits, precedent.traits)) continue;
    if (closest != nullptr && closest->traits.size() >= precedent.traits.size()) continue;
    cause = &its_cause;
    closest = &precedent;
  }
  if (closest == nullptr) return;
  if (++closest->lookalikes == closest->next_to_reduce) {
    closest->next_to_reduce *= 3;
    return;
  }
  finding.failure.cause = *cause;
  finding.note = fmt::format("it was not reduced, because it looks like seed-{}", closest->seed);
}

}  // namespace fuseproof::fuzz
