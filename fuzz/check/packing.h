#pragma once

#include "compiler/memory/arena.h"
#include "oracle/import/minimalloc.h"

namespace fuseproof::fuzz {

/// Gives each buffer an offset, and has the checker prove the result. Fixed offsets that collide are bad input.
Packing pack_table(minimalloc::Problem& problem, int64_t capacity, const Effort& effort);

}  // namespace fuseproof::fuzz
