#pragma once

#include "compiler/fusion/schedule.h"

namespace fuseproof {

/// Decides how many threads take different rows and how many share one, and where a persistent kernel keeps its rows.
/// False if they do not fit on the chip.
bool size_rows(Schedule& schedule, const Options& options);

/// How many blocks should share each row of a reduction that is scheduled with one.
int64_t parts_for(const Schedule& schedule, const Options& options);

/// In a block, where nothing calls for more or fewer.
int64_t usual_threads(const DeviceLimits& device);

int64_t power_of_two_from(int64_t count);

}  // namespace fuseproof
