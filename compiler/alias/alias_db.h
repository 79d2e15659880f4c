// Alias analysis: where each value may lie, and what each statement reads and writes.
//
// A storage here is the statement that allocates it, so in a loop one id stands for the storage of every iteration. A
// value is *exact* when it is a parameter, a fresh result or a view of one: it then has one region, in this iteration's
// storage. What comes out of an `if`, a `for` or a custom operator is not exact, and has every region that it may be.
//
//   %a = ...  %b = ...
//   %r = for %i in 3 with (%p = %a) {     %p: {%a, %b}, by the entry and the back edge
//     add_(%p, 1)                         writes %a and %b
//     yield %b
//   }                                     %r: {%b}; with 0 iterations, {%a}
//
// Statements are numbered in text order. The analysis points into the graph, so a changed graph needs a new one.

#pragma once

#include <map>
#include <vector>

#include "compiler/alias/region.h"
#include "compiler/context.h"
#include "compiler/types/views.h"

namespace fuseproof {

struct Storage {
  struct Write {
    size_t position;
    int line;
    Region region;
  };

  ValueId root{};  ///< This is the first value that lies in the storage.
  TensorType type;
  const Node* producer = nullptr;  ///< This statement fills it. Parameters have none.
  int line = 0;
  size_t born_at = 0;
  size_t last_use = 0;  ///< A use inside a loop counts as just past the loop, if the storage is older than the loop.
  std::vector<Write> writes = {};

  bool is_input = false;
  bool escapes = false;          ///< Some view of it may be returned.
  bool is_captured = false;      ///< It is yielded, carried, or seen by a custom operator.
  bool has_views = false;        ///< It has a view other than an `as_strided`.
  bool is_addressed = false;     ///< `as_strided` or a dtype view looks at it, so its layout can be observed.
  bool is_read_by_host = false;  ///< The host reads it as a condition, for a `print`, or as a result's flag.
  /// It is gathered from or read as another dtype, so its elements cannot be computed on demand.
  bool is_read_as_bytes = false;

  bool is_written() const { return !writes.empty(); }
  int64_t elements() const { return element_count(type.shape); }
  int64_t bytes() const { return elements() * size_of(type.dtype); }
};

/// What a statement, with all that is in its blocks, does to memory that existed before it.
struct Effects {
  std::vector<Region> reads;
  std::vector<Region> writes;
  bool has_side_effects = false;
};

struct Location {
  StorageId storage{};
  int64_t offset = 0;  ///< In elements of the value's dtype.
};

struct AliasDb {
  struct Span {
    size_t first;
    size_t last;
    std::optional<size_t> outer;  ///< This is the number of the enclosing loop.
  };

  IdVector<StorageId, Storage> storages;
  IdVector<ValueId, std::vector<Region>> regions;
  IdVector<ValueId, bool> is_exact;
  IdVector<ValueId, Location> locations;  ///< Only exact values have one.
  std::map<const Node*, size_t> positions;
  std::vector<Span> loops;  ///< They are in text order.
  const TypeTable* types = nullptr;

  /// The value must be exact.
  const Storage& of(ValueId value) const { return storages[locations[value].storage]; }

  bool may_share_storage(ValueId a, ValueId b) const;
  bool may_alias(ValueId a, ValueId b) const;

  /// Whether the value is exact, and is all of its storage in the storage's own order.
  bool is_whole(ValueId value) const;

  Effects effects_of(const Node& node) const;

  /// The last position at which a use at `use` can still need what was there at `from`.
  size_t horizon(size_t from, size_t use) const;

  /// Finds a write that may change the region after position `from`, up to and including `to`.
  const Storage::Write* write_between(const Region& region, size_t from, size_t to) const;
};

AliasDb analyse_aliases(const TypedGraph& graph);

/// This is `analyse_aliases`, but with any fault that is planted in the analysis. Only the rewrites use it, because
/// lowering would crash on such a result instead of miscompiling.
AliasDb analyse_aliases_for_rewrites(const TypedGraph& graph);

/// Whether two statements that do not use each other's results may trade places.
bool can_swap(const Effects& a, const Effects& b);

/// Returns the offset of each result of a view statement whose operand is at `offset`.
std::vector<int64_t> view_offsets(const Node& node, const TensorType& self, int64_t offset);

}  // namespace fuseproof
