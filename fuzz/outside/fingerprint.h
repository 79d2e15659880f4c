#pragma once

#include <sys/types.h>

#include "fuzz/cases/target_spec.h"

namespace fuseproof::fuzz {

/// A hash of a running worker's code, as far as that can be found, and of the environment that steers its compiler.
uint64_t digest_of_worker(const TargetSpec& spec, pid_t process);

}  // namespace fuseproof::fuzz
