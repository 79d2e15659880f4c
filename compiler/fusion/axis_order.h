#pragma once

#include <vector>

#include "compiler/fusion/fusion.h"

namespace fuseproof {

/// The axis along which an index moves least, among those along which it moves. It must not be constant.
VarId fastest_axis(const Affine& index);

/// Sorts the axes from `first` up to `end` so that `index` moves least along the last.
void follow(const Affine& index, size_t first, size_t end, std::vector<size_t>& order);

/// Puts the axes in `order`, and merges neighbours that every index steps through evenly.
void rearrange(Fusion& fusion, const std::vector<size_t>& order);

}  // namespace fuseproof
