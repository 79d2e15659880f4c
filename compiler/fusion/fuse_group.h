#pragma once

#include <optional>
#include <set>

#include "compiler/fusion/fusion.h"
#include "compiler/options.h"

namespace fuseproof {

/// Statements that might share a kernel.
struct Group {
  std::set<StorageId>
      computed;  ///< Storages whose elements it computes where they are needed, instead of loading them.
  std::vector<const Node*>
      stored;  ///< Statements whose results must reach memory, latest first. The first sets the domain.
};

/// Expresses the whole group over one domain. That fails when its reductions have different rows, or when it would
/// repeat one, store a value twice or in part, race with itself, or need an index that is not affine. A group of one
/// statement never fails.
std::optional<Fusion> fuse_group(const Group& group, const TypedGraph& graph, const AliasDb& storages,
                                 const Options& options);

/// A creator whose result is never written or gathered is computed inside every kernel that uses it.
bool is_always_inlined(const Storage& storage);

}  // namespace fuseproof
