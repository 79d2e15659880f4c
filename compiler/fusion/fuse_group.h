#pragma once

#include <optional>
#include <set>

#include "compiler/fusion/fusion.h"
#include "compiler/options.h"

namespace fuseproof {

/// Statements that might share a kernel.
struct Group {
  std::set<StorageId> computed;  ///< The kernel computes their elements where they are needed, instead of loading them.
  std::vector<const Node*>
      stored;  ///< The results of these statements must reach memory. The latest comes first, and sets the domain.
};

/// Expresses the whole group over one domain. That fails when its reductions have different rows, or when it would
/// repeat one, store a value twice or in part, race with itself, or need an index that is not affine. A group of one
/// statement never fails.
std::optional<Fusion> fuse_group(const Group& group, const TypedGraph& graph, const AliasDb& storages,
                                 const Options& options);

/// A creator whose result is never written or gathered is computed inside every kernel that uses it.
bool is_always_inlined(const Storage& storage);

}  // namespace fuseproof
