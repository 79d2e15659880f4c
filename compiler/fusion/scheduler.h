#pragma once

#include <optional>

#include "compiler/fusion/schedule.h"

namespace fuseproof {

/// Chooses a scheduler from the fusion's shape and strides, and sizes it for the device. It fails only where rows would
/// have to stay on-chip, and do not fit.
std::optional<Schedule> schedule(Fusion fusion, const Options& options);

/// Whether a kernel would use the result of one of its own reductions along the row.
bool is_persistent(const Fusion& fusion);

/// How many blocks should share each row.
int64_t choose_parts(const Fusion& fusion, const Options& options);

}  // namespace fuseproof
