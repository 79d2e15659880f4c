#pragma once

// The `cuda-host` back end: a driver table whose device is this process. It refuses what NVIDIA's driver refuses, and
// it runs nothing until the stream is synchronised, so an executor that forgets to wait gets stale data.
// After a kernel has faulted, every call fails until the context is given up. Each thread of ours has a device to
// itself.

#include <cstdint>

#include "compiler/runtime/driver.h"

namespace fuseproof::fuzz {

const runtime::Driver& host_driver();

/// Makes the driver call that is `calls_from_now` ahead (0 is the next) return `result`. A failed release still
/// releases.
void inject_driver_error(int64_t calls_from_now, runtime::Result result);

/// Whether an injected error is still waiting for its call. Asking withdraws it.
bool withdraw_driver_error();

/// The contexts, streams, modules and allocations that have not been given back.
int64_t live_driver_objects();

/// What the stream's window covers and the context has set aside.
size_t bytes_kept_in_l2();

}  // namespace fuseproof::fuzz
