// Where paths meet, after a branch or at the head of a loop, the source passes references and the form can pass only
// values. So each edge hands over
//
//   - the contents of each older storage that some edge has written,
//   - the contents of *slots*, to which the storages that were made inside move, and
//   - for each reference that can be in several places, a flag for each of them.
//
//   %r = if %c { yield %x } else { %t = neg(%x) yield %t }        %r is in x's storage, or in slot 0
//   add_(%r, 1)                                                   two writes, each under a flag
//
// Each position among the references has slots of its own. Two references into one inner storage must go on sharing, so
// the later one follows the earlier into that one's slot.

#pragma once

#include <set>

#include "fuzz/functional/memory.h"

namespace fuseproof::fuzz::functional {

class Join {
 public:
  struct Edge {
    std::vector<Reference> references;
    Memory::Contents contents;  ///< It has the older storages, and the slots that this edge fills.
  };

  /// The storages that exist by now are the older ones.
  Join(Writer& out, Memory& memory) : out_(out), memory_(memory), first_inner_(memory.storage_count()) {}

  /// Ends a path that began with the contents `before`. Returns the edge, and notes all that it must hand over.
  Edge leave(const std::vector<Reference>& references, const Memory::Contents& before);

  /// This grows whenever an edge needs something that the earlier ones did not.
  size_t width() const;

  std::vector<TensorType> types() const;
  std::vector<ValueId> values_of(const Edge& edge);
  /// Takes up values of those types, and returns the references that they stand for.
  std::vector<Reference> enter(const std::vector<ValueId>& values);

 private:
  size_t slot_for(size_t position, size_t storage);
  Flag is_in(const Reference& reference, size_t storage);
  void move_to_slots(const std::vector<Reference>& references, size_t position, Edge& edge);

  struct Passed {
    TensorType type;
    std::set<Place> places;
  };

  Writer& out_;
  Memory& memory_;
  size_t first_inner_;
  std::map<std::tuple<size_t, DType, Shape>, size_t> slots_;
  std::set<size_t> storages_;
  std::vector<Passed> passed_;
};

}  // namespace fuseproof::fuzz::functional
