// The source's memory, as the form sees it. A storage is whichever value of the form holds its present contents. A
// reference names elements of one storage or, if a branch or a loop chose it, of one among several.

#pragma once

#include <map>

#include "compiler/plan/call.h"
#include "fuzz/functional/writer.h"

namespace fuseproof::fuzz::functional {

struct Place {
  size_t storage = 0;
  int64_t offset = 0;

  auto operator<=>(const Place&) const = default;
};

struct Reference {
  TensorType type;
  std::map<Place, Flag> places;  ///< Just one of the flags is true at run time.
};

class Memory {
 public:
  /// What is known at one point of the form. The arms of a branch each start from a copy.
  using Contents = std::map<size_t, ValueId>;

  explicit Memory(Writer& out) : out_(out) {}

  /// Storages are numbered in the order in which they are made. This one has no contents yet.
  size_t add_storage(const TensorType& type);
  size_t storage_count() const { return types_.size(); }
  const TensorType& type_of(size_t storage) const { return types_[storage]; }

  /// Refers to all of a new storage that holds the value.
  Reference fresh(ValueId value);

  ValueId read(const Reference& reference);
  /// The value must have the reference's dtype and shape.
  void write(const Reference& reference, ValueId value);

  /// The contents of the storages that it may be in. While they stay the same, so does what it reads.
  std::vector<ValueId> versions_of(const Reference& reference) const;

  Contents contents;

 private:
  Writer& out_;
  std::vector<TensorType> types_;
};

}  // namespace fuseproof::fuzz::functional
