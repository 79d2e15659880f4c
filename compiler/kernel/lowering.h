#pragma once

#include "compiler/fusion/schedule.h"
#include "compiler/kernel/accumulator.h"
#include "compiler/kernel/term_emitter.h"

namespace fuseproof {

/// A part of the domain, and the kernel variables that run over it.
struct Piece {
  Place place;
  std::vector<VarId> coordinates;
};

/// The threads of a block that work on rows. Among the peers of its row, a thread has the number `sharer *
/// shuffled_peers + lane`. Lanes combine their results by shuffles, and sharers through shared memory.
struct RowThreads {
  Affine row;
  Affine sharer;
  Affine lane;
  Affine peer;
};

/// What each scheduler's lowering starts from.
struct Lowering {
  Lowering(const Schedule& its_schedule, const Options& options)
      : schedule(its_schedule), fusion(schedule.fusion), builder(options.device.vector_bytes) {}

  const Schedule& schedule;
  const Fusion& fusion;
  KernelBuilder builder;

  /// The start of the domain, with the schedule's lanes.
  Place origin() const { return {std::vector<Affine>(fusion.domain.size()), schedule.vector_axis, schedule.lanes}; }
  /// Moves `from` along those axes, in whole vectors.
  Piece spread(Place from, AxisSet axes, const std::string& prefix);
  /// Returns the piece, and then the elements that its vectors leave over, if there are any.
  std::vector<Piece> with_tail(const Piece& piece);
  int64_t count(const Piece& piece) { return builder.kernel().count(piece.coordinates); }

  RowThreads declare_row_threads();
  std::vector<size_t> writes_for_each_row() const;
  Accumulator accumulator(size_t reduction) { return {builder, fusion, reduction}; }
  TermEmitter emitter(const Place& place) { return {builder, fusion, place}; }
  /// Computes a term in the threads that enter the splits which `guard` opens, and gives 0 in the others.
  std::vector<kernel::RegId> or_zero(TermId term, const Place& place,
                                     const std::function<void(const std::function<void()>&)>& guard);
};

// There is one of these for each kind of loop nest. None places a barrier or a buffer: those follow from the accesses.
void lower_pointwise_nest(Lowering& lowering);
void lower_scatter(Lowering& lowering);
void lower_transpose(Lowering& lowering);
void lower_reduction(Lowering& lowering);
void lower_matmul(Lowering& lowering);
void lower_serial_scan(Lowering& lowering);
void lower_block_scan(Lowering& lowering);

}  // namespace fuseproof
