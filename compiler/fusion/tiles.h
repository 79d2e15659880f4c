#pragma once

#include <optional>

#include "compiler/fusion/schedule.h"

namespace fuseproof {

/// The tiles for a fusion that is one sum of products, with a matrix on each side.
std::optional<MatmulTiles> find_matmul_tiles(const Fusion& fusion, const Options& options);

/// Turns a pointwise schedule into a transpose, if it reads an operand across the order in which it writes.
void tile_transposes(Schedule& schedule, const Options& options);

}  // namespace fuseproof
