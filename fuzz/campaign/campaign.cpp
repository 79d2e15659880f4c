#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <deque>

#include "fuzz/campaign/build_id.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/job.h"

namespace fuseproof::fuzz {
namespace {

constexpr Seconds kBetweenReports{0.2};
constexpr Seconds kBetweenSaves{1};

/// Another build is another compiler, so what this one has passed says nothing of it. The number of cases, the time
/// and the jobs are not part of it: they decide only how far and how fast the campaign goes.
std::string identity_of(const CampaignSettings& settings) {
  return fmt::format("build {}: --seed {} --shard {}/{} --batch {}{}{}{}", build_id(), settings.seed, settings.shard,
                     settings.shards, settings.batch, settings.generator_flags(), to_flags(settings.setup),
                     settings.reduces ? "" : " --no-reduce");
}

class Campaign {
 public:
  explicit Campaign(const CampaignSettings& settings) : settings_(settings), folder_(settings.out) {
    if (settings.resumes) resume();
    for (int64_t job = 0; job < settings.jobs; ++job) jobs_.emplace_back(settings, triage_);
    next_ = first_uncounted();
  }

  Summary run(const std::function<bool(const Summary&)>& progress) {
    Seconds reported_at{0};
    while (start_cases()) {
      collect_results();
      summary_.seconds = progress_.seconds + elapsed().count();
      if (elapsed() - saved_at_ > kBetweenSaves) save_progress();
      if (elapsed() - reported_at < kBetweenReports) continue;
      reported_at = elapsed();
      if (progress && !progress(summary_)) is_stopping_ = true;
    }
    save_progress();
    if (!settings_.out.empty() && !summary_.findings.empty()) folder_.save_index();
    return std::move(summary_);
  }

 private:
  Seconds elapsed() const { return Clock::now() - start_; }
  int64_t first_uncounted() const { return settings_.shard + (summary_.totals.cases * settings_.shards); }
  bool has_enough(int64_t findings) const { return settings_.max_findings && findings >= *settings_.max_findings; }

  void resume() {
    progress_ = folder_.claim(identity_of(settings_));
    summary_ = {progress_.totals, {}, progress_.seconds, progress_.totals.cases};
    // A folder that is gone has been dealt with.
    for (const std::string& name : progress_.findings) {
      if (!is_finding(settings_.out / name)) continue;
      add(load_finding(settings_.out / name));
      triage_.learn(summary_.findings.back());
    }
  }

  void add(Finding finding) {
    new_findings_ += settings_.known.contains(finding.failure.cause) ? 0 : 1;
    summary_.findings.push_back(std::move(finding));
  }

  void save_progress() {
    saved_at_ = elapsed();
    if (!settings_.resumes) return;
    Progress now{progress_.identity, summary_.seconds, summary_.totals};
    for (const Finding& finding : summary_.findings) now.findings.push_back(finding.folder.filename());
    folder_.save(now);
  }

  bool wants_another_case() const {
    if (is_stopping_ || (settings_.cases && next_ >= *settings_.cases)) return false;
    if (settings_.time && elapsed() >= *settings_.time) return false;
    // Failures that are still on their way may be all that is wanted.
    return !has_enough(new_findings_ + waiting_findings_ + std::ranges::count_if(jobs_, &Job::is_reducing));
  }

  /// Returns false when there is nothing left to wait for.
  bool start_cases() {
    if (has_enough(new_findings_)) return false;
    for (Job& job : jobs_) {
      std::deque<int64_t> numbers;
      while (!job.is_busy() && std::ssize(numbers) < settings_.batch && wants_another_case())
        numbers.push_back(std::exchange(next_, next_ + settings_.shards));
      if (!numbers.empty()) job.start(std::move(numbers));
    }
    return std::ranges::any_of(jobs_, &Job::is_busy);
  }

  void collect_results() {
    std::vector<const Worker*> workers;
    for (const Job& job : jobs_) workers.push_back(&job.worker());
    Worker::wait_for_any(workers);
    for (Job& job : jobs_) {
      if (std::optional<CaseResult> result = job.poll()) {
        waiting_findings_ += result->finding ? 1 : 0;
        waiting_[result->number] = std::move(*result);
      }
    }
    while (waiting_.contains(first_uncounted()) && !has_enough(new_findings_))
      count(std::move(waiting_.extract(first_uncounted()).mapped()));
  }

  void count(CaseResult result) {
    if (result.finding) {
      --waiting_findings_;
      if (!settings_.out.empty()) folder_.save(*result.finding);
      add(std::move(*result.finding));
    }
    summary_.totals += result.totals;
  }

  const CampaignSettings& settings_;
  CampaignFolder folder_;
  Progress progress_;  ///< As it was when this run began.
  Summary summary_;
  Triage triage_;
  std::deque<Job> jobs_;
  std::map<int64_t, CaseResult> waiting_;  ///< Results that came before that of an earlier case.
  int64_t waiting_findings_ = 0;
  int64_t new_findings_ = 0;
  int64_t next_ = 0;
  bool is_stopping_ = false;
  Clock::time_point start_ = Clock::now();
  Seconds saved_at_{0};
};

}  // namespace

std::string CampaignSettings::generator_flags() const {
  return (statements ? fmt::format(" --ops {}", *statements) : "") +
         (elements ? fmt::format(" --elements {}", *elements) : "") + (focus == Focus::All ? "" : " --focus aliasing");
}

// 48 bits, so that every reader of JSON holds it exactly.
uint64_t case_seed(uint64_t campaign_seed, int64_t number) {
  return reference::Random(reference::Random(campaign_seed).next() + static_cast<uint64_t>(number)).next() >> 16;
}

Summary run_campaign(const CampaignSettings& settings, const std::function<bool(const Summary&)>& progress) {
  return Campaign(settings).run(progress);
}

}  // namespace fuseproof::fuzz
