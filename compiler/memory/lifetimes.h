#pragma once

#include "compiler/fusion/segmenter.h"

namespace fuseproof {

/// A lifetime runs from the tick at which a storage is filled to the last at which it is needed, both included.
struct Lifetime {
  size_t first = 0;
  size_t last = 0;
};

/// The segments laid out in text order, one tick each. A loop has a tick at its start and another at its end.
struct Timeline {
  std::vector<const Fusion*> kernels;  ///< Each tick has one, which is null for a control statement.
  IdVector<StorageId, std::optional<Lifetime>> lifetimes;  ///< A storage that never reaches memory has none.
  IdVector<StorageId, std::vector<size_t>> uses;           ///< The ticks that make up each lifetime, ascending.
};

Timeline find_lifetimes(const Block& body, const std::vector<Segment>& segments, const AliasDb& storages);

}  // namespace fuseproof
