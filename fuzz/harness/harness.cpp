#include "fuzz/harness/harness.h"

#include <algorithm>

#include "fuzz/builtin/builtin_target.h"
#include "fuzz/check/prove.h"
#include "fuzz/outside/external_target.h"
#include "fuzz/system/cores.h"
#include "fuzz/system/subprocess.h"

namespace fuseproof::fuzz {
namespace {

std::unique_ptr<Target> open_target(const TargetSpec& spec, const HarnessSettings& settings) {
  if (const std::optional<BackendKind> backend = spec.backend())
    return std::make_unique<BuiltinTarget>(*backend, settings.cache_folder);
  return std::make_unique<ExternalTarget>(spec, settings.limits);
}

}  // namespace

Target& Harness::target_for(const TargetSpec& spec) {
  // Each holds a whole compiler in memory.
  constexpr ptrdiff_t kMostWorkers = 3;
  if (const auto found = targets_.find(spec); found != targets_.end()) return *found->second;
  for (const auto& [opened_for, target] : targets_) {
    if (target->serves(spec)) return *target;
  }
  const auto has_worker = [](const auto& entry) { return entry.first.is_external(); };
  if (std::ranges::count_if(targets_, has_worker) >= kMostWorkers) std::erase_if(targets_, has_worker);
  return *targets_.emplace(spec, open_target(spec, settings_)).first->second;
}

std::vector<Outcome> Harness::check_together(std::span<const Submission> cases) {
  const Setup& setup = cases.front().setup;
  require_fitting_flags(setup);
  const auto solver =
      solvers_.try_emplace({setup.always_z3, setup.proves_values}, solver_options(setup, settings_.dump_folder));
  return target_for(setup.target).check(cases, solver.first->second);
}

Declaration declaration_of(const TargetSpec& spec, const Limits& limits) {
  // Our compiler takes the same programs on every back end.
  if (!spec.is_external()) return BuiltinTarget(BackendKind::Sim).declaration();
  return ExternalTarget(spec, limits, Connection::Use::NotRunning).declaration();
}

std::string fingerprint_of(const TargetSpec& spec, const Limits& limits) {
  const auto answer = [&](const std::string& /*request*/) { return open_target(spec, {limits})->fingerprint(); };
  const Subprocess::Reply reply = Subprocess(answer, {2 * kTimeToStart}).ask("");
  if (const auto* ending = std::get_if<Termination>(&reply))
    unsupported({}, "{} did not start: {}", spec.name, ending->message);
  return std::get<std::string>(reply);
}

Seconds extra_time_for(const TargetSpec& spec, const Limits& limits, size_t cases) {
  constexpr int kMostRequestsForACase = 8;
  return spec.is_external() ? (kTimeToStart + limits.time) * kMostRequestsForACase * cases : Seconds(0);
}

int64_t default_jobs(const TargetSpec& spec) {
  constexpr int64_t kMostOnAGpu = 4;
  return spec.is_on_a_gpu() ? std::min(usable_cores(), kMostOnAGpu) : usable_cores();
}

}  // namespace fuseproof::fuzz
