#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/kernel/builder.h"

namespace fuseproof {

/// A line of a kernel's text, from 1. Each statement has one, and so does the end of each block.
using Line = size_t;

/// Both ends are included.
struct Interval {
  Line first = 0;
  Line last = 0;

  bool operator==(const Interval&) const = default;
};

/// A loop or a split.
struct Scope {
  Interval lines;
  std::optional<VarId> loop;
  Affine flat = {};  ///< A split lets in the threads for which this is below `count`.
  int64_t count = 0;
};

/// A load from a shared or local buffer, or a store to one.
struct OnChipAccess {
  kernel::BufferRef buffer;
  bool is_store = false;
  Affine element;  ///< The index is over the kernel's variables, and then one for the lane.
  Shape extents;
  Line line = 0;
  std::vector<Scope> scopes;  ///< These enclose the access, outermost first.
};

/// The lines during which a buffer holds something.
struct Liveness {
  std::vector<const OnChipAccess*> accesses;
  Interval inner;  ///< This runs from its first access to its last.
  /// This is `inner`, except that an access in a loop counts for all of that loop, unless the buffer is declared inside
  /// it.
  Interval outer;
};

/// Where a kernel touches its shared and local buffers.
class ScopeMap {
 public:
  explicit ScopeMap(const KernelDraft& draft);
  ScopeMap(const ScopeMap&) = delete;
  ScopeMap& operator=(const ScopeMap&) = delete;

  const std::vector<OnChipAccess>& accesses() const { return accesses_; }
  /// A buffer that is never accessed has no entry.
  const std::map<kernel::BufferRef, Liveness>& buffers() const { return buffers_; }

 private:
  std::vector<OnChipAccess> accesses_;
  std::map<kernel::BufferRef, Liveness> buffers_;
};

/// The scopes that hold both, outermost first.
std::vector<Scope> common_scopes(const OnChipAccess& a, const OnChipAccess& b);

/// How many lines a statement takes.
size_t height_of(const kernel::Statement& statement);

}  // namespace fuseproof
