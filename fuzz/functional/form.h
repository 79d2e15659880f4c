// The functional form of one call: the same computation with no view and no write, as compilers of immutable arrays
// need it. Each of the caller's storages is one dense parameter, and each that is written is a further result.
//
//   graph(%x) {                        graph(%x: f32[4]) {
//     %head = slice(%x, 0, 0, 2)         %head = slice_copy(%x, 0, 0, 2)
//     neg_(%head)                        %head.1 = neg(%head)
//     %y = relu(%x)                      %x.final = slice_scatter(%x, %head.1, 0, 0, 2)
//     return %y                          %y = relu(%x.final)
//   }                                    return %y, %x.final
//                                      }
//
// Nothing here is trusted. proof.h holds each form to its source.

#pragma once

#include <set>

#include "compiler/ir/graph.h"
#include "compiler/plan/call.h"

namespace fuseproof::fuzz::functional {

struct Form {
  Function graph;
  /// These storages have their final contents returned, in this order, after the program's own results.
  std::vector<size_t> written;
};

/// The dense type in which a form takes that storage.
const TensorType& type_of_storage(const Function& form, size_t storage);

/// The graph must have passed the verifier. A derived operator gives way to its definition unless it is among `whole`.
/// In a graph that takes a gradient, all do.
Form form_of(const Function& graph, const Signature& signature, const std::set<Op>& whole);

}  // namespace fuseproof::fuzz::functional
