#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "fuzz/cases/setup.h"

namespace fuseproof::fuzz {

/// The cores' worth of time that the control groups of this process allow, rounded up, if they set a limit. Tests give
/// a `root` that has a /proc/self/cgroup and a /sys/fs/cgroup of their own.
std::optional<int64_t> cgroup_cores(const std::filesystem::path& root = "/");

/// One for each core that this process may use. Each job on a GPU holds a context, so there are few of those.
int64_t default_jobs(const Setup& setup);

}  // namespace fuseproof::fuzz
