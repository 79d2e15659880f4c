#include "fuzz/system/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "compiler/ir/shape.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

/// Version 2 has both numbers in one file, with "max" for no limit. Version 1 has a file for each, and -1.
std::optional<int64_t> quota_of(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(ceil_div(quota, period)) : std::nullopt;
}

int64_t cores_in_affinity() {
  // One set holds 1,024 cores, and the call fails if the machine has more than it is given room for.
  std::array<cpu_set_t, 16> sets{};
  return sched_getaffinity(0, sizeof sets, sets.data()) == 0 ? CPU_COUNT_S(sizeof sets, sets.data()) : 1;
}

}  // namespace

std::optional<int64_t> cgroup_cores(const fs::path& root) {
  std::optional<int64_t> least;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // Every ancestor of a group limits it too, and in a container only the top one may be visible.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int64_t> cores = quota_of(root / "sys/fs/cgroup" / controllers / group);
      if (cores && (!least || cores < least)) least = cores;
      if (group.empty()) break;
    }
  }
  return least;
}

int64_t usable_cores() {
  int64_t jobs = cores_in_affinity();
  jobs = std::min(jobs, cgroup_cores().value_or(jobs));
  // Slurm does not confine a job to its cores on every cluster.
  for (const char* name : {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"}) {
    const char* value = std::getenv(name);
    if (int64_t granted = 0; value != nullptr && std::istringstream(value) >> granted && granted > 0)
      jobs = std::min(jobs, granted);
  }
  return jobs;
}

}  // namespace fuseproof::fuzz
