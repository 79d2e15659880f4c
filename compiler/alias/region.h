#pragma once

#include <optional>

#include "compiler/ir/shape.h"

namespace fuseproof {

/// The first ids are the caller's storages, in the signature's order.
enum class StorageId : uint32_t {};

/// The bytes of a storage that a tensor covers.
struct Region {
  StorageId storage{};
  std::optional<int64_t> offset = {};  ///< In elements of `type`. Without it, the region is all of the storage.
  TensorType type = {};

  bool operator==(const Region&) const = default;
};

/// Returns false only if the regions have no byte in common. Rows, columns and interleaved slices are told apart.
bool may_overlap(const Region& a, const Region& b);

/// Returns true only if `outer` has every byte of `inner`.
bool covers(const Region& outer, const Region& inner);

/// `other` has the shape of `outer`. If `inner` can be expressed as a view of `outer`, this returns the same view of
/// `other`.
std::optional<Region> same_part_of(const Region& other, const Region& outer, const Region& inner);

}  // namespace fuseproof
