#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fuseproof::fuzz {

/// The cores' worth of time that the control groups of this process allow, rounded up, if they set a limit. Tests give
/// a `root` that has a /proc/self/cgroup and a /sys/fs/cgroup of their own.
std::optional<int64_t> cgroup_cores(const std::filesystem::path& root = "/");

/// The cores that this process may use, by its affinity, its control groups and Slurm.
int64_t usable_cores();

}  // namespace fuseproof::fuzz
