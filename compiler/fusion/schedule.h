#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "compiler/fusion/row_passes.h"
#include "compiler/options.h"

namespace fuseproof {

enum class ScheduleKind : uint8_t {
  Pointwise,
  Transpose,
  InnerReduction,
  OuterReduction,
  Matmul,
  Scan,
  BlockScan,
  Scatter
};

/// A pointwise kernel whose threads write along the last axis, while some operands are dense along another.
struct TransposeTiles {
  VarId read_axis{};
  std::vector<TermId> staged;  ///< The loads of those operands are staged in shared memory.
  int64_t side = 0;
};

/// A sum of `left * right`, where each factor ignores some of the kept axes.
struct MatmulTiles {
  static constexpr int64_t kPerThread = 4;  ///< A thread computes this many elements along each side of a tile.

  std::array<TermId, 2> factors{};
  std::array<AxisSet, 2> own_axes{};  ///< These are the kept axes along which only that factor changes.
  int64_t threads_across = 0;         ///< A tile has this many threads along each side, and is this deep.

  int64_t side() const { return kPerThread * threads_across; }
  /// The padding spreads a column over the banks, and keeps vectors aligned.
  int64_t pitch() const { return side() + kPerThread; }
};

/// How a fusion is spread over threads.
struct Schedule {
  ScheduleKind kind = ScheduleKind::Pointwise;
  Fusion fusion;  ///< Its axes have been reordered and merged.

  /// Each thread works on `lanes` neighbours along `vector_axis` at once. What is left over is a tail of single ones.
  VarId vector_axis{};
  int64_t lanes = 1;

  int64_t row_threads = 1;  ///< This many threads of a block take different rows.
  int64_t peers = 1;        ///< This many threads of a block share a row.
  int64_t serial_rows = 1;  ///< A thread takes this many rows, one after another.

  std::vector<RowPass> passes = {};
  /// This says in which on-chip memory each term that a pass saves is kept.
  std::map<TermId, kernel::BufferKind> assignments = {};
  std::vector<TermId> preloaded = {};  ///< These are loaded into registers once, for all the serial rows.

  TransposeTiles transpose = {};
  MatmulTiles matmul = {};

  /// Whether neighbouring threads, and a thread's lanes, lie along a row.
  bool is_inner() const { return kind == ScheduleKind::InnerReduction || kind == ScheduleKind::BlockScan; }
  /// The rows that one thread holds at once.
  int64_t row_lanes() const { return is_inner() ? 1 : lanes; }
  /// These two count the threads that it would take, with one vector each, to cover all the rows and to cover one row.
  int64_t row_vectors() const { return fusion.rows() / row_lanes(); }
  int64_t column_vectors() const { return fusion.row_length() / (is_inner() ? lanes : 1); }
  /// Counts the peers that lie in one warp, and so can combine their results by shuffles. The others do so through
  /// shared memory.
  int64_t shuffled_peers() const {
    return std::min(peers, is_inner() ? kernel::kWarpSize : std::max<int64_t>(kernel::kWarpSize / row_threads, 1));
  }
  int64_t sharers() const { return peers / shuffled_peers(); }
};

}  // namespace fuseproof
