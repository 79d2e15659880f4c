// Where the move and indexed operators take each element from, derived by the oracle for itself.

#pragma once

#include <optional>
#include <vector>

#include "oracle/reference/layout.h"

namespace fuseproof::reference {

/// A move fills its contiguous result piece by piece, a later piece over an earlier one.
struct Move {
  struct Piece {
    Tensor target;
    /// It counts among the statement's tensors. Without one, the piece is the padding value.
    std::optional<size_t> operand;
    Tensor source;  ///< This is a view of a contiguous copy of that operand.
  };

  Shape shape;
  std::vector<Piece> pieces;
};

Move concatenation(const Node& node, const Tensors& tensors);
Move reversal(const Node& node, const Tensors& tensors);
Move rotation(const Node& node, const Tensors& tensors);
Move repetition(const Node& node, const Tensors& tensors);
Move padding(const Node& node, const Tensors& tensors);
Move slice_replacement(const Node& node, const Tensors& tensors);
Move select_replacement(const Node& node, const Tensors& tensors);

/// An indexed statement touches, at each point of one shape, the element at `base` plus each index times its stride.
struct Indexed {
  struct Pick {
    ValueId operand{};
    Tensor index;
    int64_t extent = 0;
    int64_t stride = 0;
  };

  Tensor base;
  std::vector<Pick> picks;
  std::vector<bool> picked_axes;  ///< The indices run along these axes.
  std::optional<ValueId> source_operand = {};
  Tensor source = {};
};

/// `self` stands for the statement's first argument.
Indexed indexed_of(const Node& node, const Tensor& self, const Tensors& tensors);

/// The shapes of `gather` and of `index_select`.
Shape index_shape(const Node& node, const Tensors& tensors);
Shape selected_shape(const Node& node, const Tensors& tensors);

inline bool reads_by_index(const Node& node) { return node.op == Op::IndexSelect || node.op == Op::Gather; }

inline bool adds_by_index(const Node& node) {
  return node.op == Op::IndexAdd || node.op == Op::ScatterAdd ||
         (node.op == Op::IndexPut && node.args[3].integer() != 0);
}

}  // namespace fuseproof::reference
