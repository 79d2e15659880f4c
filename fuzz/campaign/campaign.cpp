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
constexpr Seconds kNever{-1};

/// Another build or worker is another compiler, so what this one has passed says nothing of it. The number of cases,
/// the time and the jobs are not part of it: they decide only how far and how fast the campaign goes.
std::string identity_of(const CampaignSettings& settings) {
  return fmt::format(
      "build {}: --seed {} --shard {}/{} --batch {}{}{}{}{}{}{}", build_id(), settings.seed, settings.shard,
      settings.shards, settings.batch, settings.generator_flags(),
      settings.generator.donors ? fmt::format(" (of digest {:x})", settings.generator.donors->digest) : "",
      to_flags(settings.setup), settings.reduces ? "" : " --no-reduce", settings.fingerprint.empty() ? "" : "; ",
      settings.fingerprint);
}

/// Slurm kills a job 30 seconds after it has asked it to stop.
Haste haste_after(Seconds stopping) {
  if (stopping > Seconds(25)) return Haste::NoWaiting;
  if (stopping > Seconds(20)) return Haste::NoChecks;
  return stopping > Seconds(10) ? Haste::NoReductions : Haste::NoSlowReductions;
}

class Campaign {
 public:
  explicit Campaign(const CampaignSettings& settings) : settings_(settings), folder_(settings.out) {
    if (settings.resumes) resume();
    for (int64_t job = 0; job < settings.jobs; ++job) jobs_.emplace_back(settings, precedents_);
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
      if (progress && !progress(summary_) && !is_stopping()) {
        stopped_at_ = elapsed();
        summary_.notes.emplace_back("the campaign was told to stop before it had reached its limit");
      }
    }
    save_progress();
    keep_uncounted_findings();
    if (trouble_ && summary_.totals.cases == 0 && summary_.findings.empty()) unsupported({}, "{}", *trouble_);
    if (trouble_) summary_.gaps.push_back("the campaign could not go on: " + *trouble_);
    if (!lost_.empty()) summary_.gaps.emplace_back("a finding's folder is gone, and its case was not checked again");
    if (!settings_.out.empty() && !summary_.findings.empty()) folder_.save_index(settings_.known_file, summary_.notes);
    return std::move(summary_);
  }

 private:
  Seconds elapsed() const { return Clock::now() - start_; }
  int64_t first_uncounted() const { return settings_.shard + (summary_.totals.cases * settings_.shards); }
  bool has_enough(int64_t findings) const { return settings_.max_findings && findings >= *settings_.max_findings; }
  bool is_stopping() const { return stopped_at_ != kNever; }

  void resume() {
    progress_ = folder_.claim(identity_of(settings_));
    summary_ = {progress_.totals, {}, progress_.seconds, progress_.totals.cases};
    folder_.remove_unfinished(progress_.unfinished);
    std::map<uint64_t, std::string> gone;
    for (const std::string& name : progress_.findings) {
      if (is_finding(settings_.out / name)) {
        add(load_finding(settings_.out / name));
        precedents_.learn(summary_.findings.back());
      } else {
        gone[seed_in_name(name)] = name;
      }
    }
    // The target is the same, so the bug is still there without its folder.
    for (int64_t number = settings_.shard; number < first_uncounted() && !gone.empty(); number += settings_.shards) {
      if (auto found = gone.extract(case_seed(settings_.seed, number))) {
        lost_[number] = std::move(found.mapped());
        to_repeat_.push_back(number);
      }
    }
  }

  void add(Finding finding) {
    if (settings_.max_findings) new_findings_ += settings_.known.match(finding, settings_.limits).is_known ? 0 : 1;
    summary_.findings.push_back(std::move(finding));
  }

  void keep(Finding finding) {
    if (!settings_.out.empty()) folder_.save(finding);
    add(std::move(finding));
  }

  /// They came after a case that has no result, so a later run will check them again.
  void keep_uncounted_findings() {
    for (auto& [number, result] : waiting_) {
      if (result.finding && !has_enough(new_findings_)) keep(std::move(*result.finding));
    }
  }

  void save_progress() {
    saved_at_ = elapsed();
    if (!settings_.resumes) return;
    Progress now{progress_.identity, summary_.seconds, summary_.totals};
    for (const Finding& finding : summary_.findings) now.findings.push_back(finding.folder.filename());
    for (const auto& [number, name] : lost_) now.findings.push_back(name);
    for (const std::filesystem::path& file : summary_.unfinished) now.unfinished.push_back(file.filename());
    folder_.save(now);
  }

  bool wants_another_case() const {
    if (is_stopping() || (settings_.cases && next_ >= *settings_.cases)) return false;
    if (settings_.time && elapsed() >= *settings_.time) return false;
    // Failures that are still on their way may be all that is wanted.
    return !has_enough(new_findings_ + waiting_findings_ + std::ranges::count_if(jobs_, &Job::is_reducing));
  }

  std::deque<int64_t> next_numbers() {
    std::deque<int64_t> numbers;
    for (; std::ssize(numbers) < settings_.batch && !to_repeat_.empty() && !is_stopping(); to_repeat_.pop_front())
      numbers.push_back(to_repeat_.front());
    while (std::ssize(numbers) < settings_.batch && wants_another_case())
      numbers.push_back(std::exchange(next_, next_ + settings_.shards));
    return numbers;
  }

  /// Returns false when there is nothing left to wait for.
  bool start_cases() {
    if (has_enough(new_findings_)) return false;
    for (Job& job : jobs_) {
      if (job.is_busy()) continue;
      if (std::deque<int64_t> numbers = next_numbers(); !numbers.empty()) job.start(std::move(numbers));
    }
    return std::ranges::any_of(jobs_, &Job::is_busy);
  }

  std::optional<CaseResult> poll(Job& job) {
    try {
      return job.poll(is_stopping() ? haste_after(elapsed() - stopped_at_) : Haste::None);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) throw;
      // What has been found so far is still reported.
      if (!trouble_) trouble_ = error.what();
      if (!is_stopping()) stopped_at_ = elapsed();
      return std::nullopt;
    }
  }

  void collect_results() {
    std::vector<const Subprocess*> processes;
    for (const Job& job : jobs_) processes.push_back(&job.process());
    Subprocess::wait_for_any(processes);
    for (Job& job : jobs_) {
      if (std::optional<CaseResult> result = poll(job)) receive(std::move(*result));
    }
    while (waiting_.contains(first_uncounted()) && !has_enough(new_findings_))
      count(std::move(waiting_.extract(first_uncounted()).mapped()));
  }

  void receive(CaseResult result) {
    if (result.is_unfinished && result.finding) {
      summary_.gaps.push_back(fmt::format("case {} had no answer when the campaign had to stop", result.number));
      if (!settings_.out.empty() && !result.finding->original.empty())
        summary_.unfinished.push_back(folder_.save_unfinished(*result.finding));
    } else if (lost_.erase(result.number) > 0) {
      if (result.finding) keep(std::move(*result.finding));
    } else {
      waiting_findings_ += result.finding ? 1 : 0;
      waiting_[result.number] = std::move(result);
    }
  }

  void count(CaseResult result) {
    if (result.finding) {
      --waiting_findings_;
      keep(std::move(*result.finding));
    }
    summary_.totals += result.totals;
  }

  const CampaignSettings& settings_;
  CampaignFolder folder_;
  Progress progress_;  ///< As it was when this run began.
  Summary summary_;
  Precedents precedents_;
  std::deque<Job> jobs_;
  std::map<int64_t, CaseResult> waiting_;  ///< Results that came before that of an earlier case.
  std::map<int64_t, std::string> lost_;    ///< Counted cases whose findings are gone, with the names that those had.
  std::deque<int64_t> to_repeat_;          ///< Those of them that no job has been given.
  int64_t waiting_findings_ = 0;
  int64_t new_findings_ = 0;
  int64_t next_ = 0;
  std::optional<std::string> trouble_;  ///< Why the target can no longer be used.
  Clock::time_point start_ = Clock::now();
  Seconds stopped_at_ = kNever;
  Seconds saved_at_{0};
};

}  // namespace

std::string CampaignSettings::generator_flags() const {
  std::string flags;
  if (generator.statements) flags += fmt::format(" --ops {}", *generator.statements);
  if (generator.elements) flags += fmt::format(" --elements {}", *generator.elements);
  // For a slow target the default is another focus.
  if (generator.focus != Focus::All || setup.target.is_external())
    flags += fmt::format(" --focus {}", name_in(kFocuses, generator.focus));
  if (generator.donors) flags += " --splice " + shell_quoted(generator.donors->folder.string());
  return flags;
}

std::string CampaignSettings::flags_for_gen() const {
  return generator_flags() + (setup.target.is_external() ? to_flags(setup.target) : "");
}

// 48 bits, so that every reader of JSON holds it exactly.
uint64_t case_seed(uint64_t campaign_seed, int64_t number) {
  return reference::Random(reference::Random(campaign_seed).next() + static_cast<uint64_t>(number)).next() >> 16;
}

Summary run_campaign(const CampaignSettings& settings, const std::function<bool(const Summary&)>& progress) {
  return Campaign(settings).run(progress);
}

}  // namespace fuseproof::fuzz
