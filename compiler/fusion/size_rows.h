#pragma once

#include "compiler/fusion/schedule.h"

namespace fuseproof {

/// Decides how many threads take different rows and how many share one, and where a persistent kernel keeps its rows.
/// Returns false if they do not fit on-chip.
bool size_rows(Schedule& schedule, const Options& options);

/// Given a schedule with one block for each row, says how many blocks should share a row instead.
int64_t parts_for(const Schedule& schedule, const Options& options);

/// A block has this many threads where nothing calls for more or fewer.
int64_t usual_threads(const DeviceLimits& device);

int64_t power_of_two_from(int64_t count);

}  // namespace fuseproof
