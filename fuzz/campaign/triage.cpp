#include "fuzz/campaign/triage.h"

#include <algorithm>

#include "fuzz/reduce/needs.h"

namespace fuseproof::fuzz {
namespace {

/// Cutting a program down takes time that grows with the cube of its length, and is not stopped by the clock.
constexpr int64_t kMostOperatorsToCut = 100;

std::optional<Diagnosis> as_lookalike(const Triage& triage, const Failure& failure) {
  constexpr int kMostTries = 3;
  if (!failure.setup.batch.empty() || failure.operators > kMostOperatorsToCut) return std::nullopt;
  std::vector<Precedent> precedents = triage.precedents;
  std::ranges::sort(precedents, {},
                    [](const Precedent& one) { return std::pair(-std::ssize(needs_in(one.cause)), one.cause); });
  int tries = 0;
  for (const auto& [cause, seed, takes_lookalikes] : precedents) {
    if (!takes_lookalikes || head_of(cause) != head_of(failure.cause)) continue;
    const std::optional<std::string> cut = only_with(failure.text, needs_in(cause));
    if (!cut) continue;
    if (is_same_failure(failure.alarms, triage.judge(*cut, failure.setup).alarms)) {
      Diagnosis diagnosis{failure, fmt::format("it was not reduced, because it looks like seed-{}: cut down to what "
                                               "that one needs it still fails, and without that it does not",
                                               seed)};
      diagnosis.failure.cause = cause;
      return diagnosis;
    }
    if (++tries == kMostTries) break;
  }
  return std::nullopt;
}

Diagnosis as_reduced(const Triage& triage, const Failure& failure) {
  Reduction reduction = reduce(failure.text, failure.setup, failure.alarms, triage.judge, triage.reduce_time);
  if (reduction.failure.script.name.empty() && reduction.failure.text == failure.text)
    reduction.failure.script = failure.script;
  return {std::move(reduction.failure), reduction.ran_out_of_time ? "its reduction ran out of time" : ""};
}

/// The failure that is left once the program can no longer have this cause, if one is. Each need is taken out in turn,
/// because another bug may share some of them.
std::optional<Failure> beyond(const Triage& triage, const Failure& failure, const std::string& cause) {
  if (failure.operators > kMostOperatorsToCut) return std::nullopt;
  for (const std::string& need : needs_in(cause)) {
    const std::optional<std::string> rest = without(failure.text, need);
    if (!rest) continue;
    const std::string text = *rest + options_directive(failure.setup) + batch_directives(failure.setup.batch);
    Judgement judgement = triage.judge(text, failure.setup);
    if (judgement.verdict != Verdict::Fail) continue;
    Failure left = unreduced(text, failure.setup, std::move(judgement.alarms));
    left.script = std::move(judgement.script);
    return left;
  }
  return std::nullopt;
}

enum class News : uint8_t { Known, SeenBefore, New };

News news_of(const Triage& triage, const std::string& cause) {
  if (triage.known.has_cause(cause)) return News::Known;
  return std::ranges::count(triage.precedents, cause, &Precedent::cause) > 0 ? News::SeenBefore : News::New;
}

}  // namespace

void Precedents::learn(const Finding& finding) {
  const Failure& failure = finding.failure;
  if (!failure.setup.target.is_external()) return;
  if (const auto found = by_cause_.find(failure.cause); found != by_cause_.end()) {
    Record& record = found->second;
    if (++record.later_findings >= record.next_to_reduce && finding.note.empty()) record.next_to_reduce *= 3;
  } else if (finding.note.empty()) {
    by_cause_[failure.cause].seed = finding.seed;
  }
}

std::vector<Precedent> Precedents::all() const {
  std::vector<Precedent> all;
  for (const auto& [cause, record] : by_cause_)
    all.push_back({cause, record.seed, record.later_findings + 1 < record.next_to_reduce});
  return all;
}

Diagnosis Triage::diagnose(const Failure& failure) const {
  if (!failure.setup.target.is_external()) return as_reduced(*this, failure);
  std::vector<Diagnosis> found;
  // Each round takes statements or traits of the caller away, so this ends.
  for (std::optional<Failure> left = failure; left;) {
    std::optional<Diagnosis> lookalike = as_lookalike(*this, *left);
    const std::string cause = found.emplace_back(lookalike ? *lookalike : as_reduced(*this, *left)).failure.cause;
    if (news_of(*this, cause) == News::New) break;
    std::optional<Failure> next = beyond(*this, *left, cause);
    if (next && lookalike) found.back().note = "it was not reduced, because it has several familiar bugs";
    left = std::move(next);
  }
  return *std::ranges::max_element(found, {}, [&](const Diagnosis& one) { return news_of(*this, one.failure.cause); });
}

}  // namespace fuseproof::fuzz
