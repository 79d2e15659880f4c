#pragma once

#include <set>

#include "oracle/import/index_cursor.h"

namespace fuseproof::xla {

/// Elements of an operand, each with the element of the result that needs it.
struct Need {
  Cursor cursor;
  int64_t width = 0;  ///< An element of the operand takes this many bytes.
  int64_t packed_bits = 0;
};

/// What one result of an instruction needs of one value.
struct Needs {
  Shape domain;                    ///< This is the shape of the result, or of the window of a `dynamic-update-slice`.
  Affine write;                    ///< The position that each point writes, counted from a cursor's `window_start`.
  bool is_update = false;          ///< It writes only a part of its result, and keeps the rest from its target.
  bool has_moving_window = false;  ///< The start of the window is data.
  bool is_target = false;          ///< The value is the target of that update.
  int64_t result_width = 0;
  std::vector<Need> elements = {};
};

/// `positions` are the operands that hold the value. Its use as the target of an update does not count as a need. An
/// index map that is not understood is "unsupported".
Needs trace_needs(const Module& module, const Computation& computation, const Instruction& instruction,
                  const std::set<size_t>& positions, size_t leaf = 0);

/// The same for a result that is reduced from larger arrays, as if it were the elements that go into its reductions.
/// There is one for each such array. It is "unsupported" if the result needs the value in any other way.
std::vector<Needs> trace_needs_before_reductions(const Module& module, const Computation& computation,
                                                 const Instruction& fusion, const std::set<size_t>& positions,
                                                 size_t leaf);

}  // namespace fuseproof::xla
