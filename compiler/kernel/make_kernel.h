#pragma once

#include <string>
#include <vector>

#include "compiler/fusion/fusion.h"
#include "compiler/kernel/builder.h"
#include "compiler/options.h"

namespace fuseproof {

/// Schedules a fusion, lowers it and finishes it. The kernel's global buffers are the fusion's reads and writes.
kernel::Kernel make_kernel(const Fusion& fusion, const Options& options, std::vector<std::string>& notes);

/// Places a draft's buffers and barriers, and adds a note on each decision.
kernel::Kernel finish_kernel(KernelDraft draft, const Options& options, std::vector<std::string>& notes);

}  // namespace fuseproof
