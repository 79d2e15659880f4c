#pragma once

#include <vector>

#include "compiler/plan/call.h"
#include "oracle/reference/element.h"

namespace fuseproof::reference {

/// Elements with their bounds, which a view of another dtype sees as bytes. The bytes of an element are decided only
/// if it has a single value: not a range, not a zero of either sign, and not a NaN, whose bits may be any.
struct Storage {
  struct Byte {
    enum class State : uint8_t { FromElement, Decided, Undecided };
    State state = State::FromElement;
    uint8_t value = 0;
  };

  StorageType type;
  std::vector<Element> elements;
  /// These are the bytes that were written as another dtype, which an element may not be able to hold. It is empty
  /// until there is such a write.
  std::vector<Byte> overlay = {};
  /// This marks the elements that `write` has touched. It is empty until the first write.
  std::vector<bool> written = {};

  /// `offset` is in elements of `dtype`.
  Element read(DType dtype, int64_t offset) const {
    return dtype == type.dtype ? elements[static_cast<size_t>(offset)] : read_foreign(dtype, offset);
  }
  void write(DType dtype, int64_t offset, const Element& element);

  int64_t bytes() const { return type.elements * size_of(type.dtype); }

  /// The defined values, as they lie in memory.
  Bytes to_bytes() const;

  /// Takes each bound down to its defined value, and counts no element as written.
  void make_exact();

 private:
  Byte byte_at(int64_t address) const;
  Element read_foreign(DType dtype, int64_t offset) const;
};

}  // namespace fuseproof::reference
