#pragma once

#include <optional>
#include <vector>

#include "compiler/types/infer.h"

namespace fuseproof {

/// The one form that all indexed operators have. At each point of `domain` it touches the element
///
///   self[point . strides + the sum, over the lookups, of index[point . index_strides] * stride]
///
/// A gather reads that element into its result, whose shape is the domain. A scatter puts the source there.
struct Indexing {
  struct Lookup {
    ValueId index{};
    Strides index_strides;
    int64_t extent = 0;  ///< This is the size of the axis of `self` that the index picks along.
    int64_t stride = 0;
  };

  Shape domain;
  Strides strides;
  std::vector<Lookup> lookups;
  bool wraps = false;  ///< A negative index counts from the end.

  /// The rest is for scatters. Two points can meet only if they differ along `may_collide` axes alone.
  std::vector<bool> may_collide = {};
  Argument source = {};
  Strides source_strides = {};
};

/// It also reports the arguments that PyTorch would refuse.
Indexing indexing_of(const Node& node, const TypeTable& types);

inline bool is_gather(const Node& node) { return node.op == Op::IndexSelect || node.op == Op::Gather; }
inline bool is_scatter(const Node& node) { return node.info().family == Family::Indexed && !is_gather(node); }

/// Whether a scatter adds to what is there.
inline bool accumulates(const Node& node) {
  return node.op == Op::ScatterAdd || node.op == Op::IndexAdd ||
         (node.op == Op::IndexPut && node.arg("accumulate").as<bool>());
}

}  // namespace fuseproof
