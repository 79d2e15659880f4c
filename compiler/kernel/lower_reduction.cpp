// Inner and outer reductions, persistent or not, have one skeleton. `row` numbers the threads of a block that take
// different rows, and `peer` those that share one:
//
//   load the broadcast operands ahead                  where a block takes several rows in turn
//   for serial
//     for each pass
//       totals = identity
//       split block, serial, row -> kept coordinates
//         for iteration
//           split part, iteration, peer -> reduced coordinates
//             totals = combine(totals, inputs)         the pass's stores, and what it saves for later passes
//       totals = combine(totals, shuffle(totals)) ...  between the lanes of a warp
//       shared[...] = totals
//       totals = combine(shared[...]) ...              between warps
//     if peer == 0
//       the epilogue: all that has one element for each row, and its stores
//
// Shuffles stand outside every split, so all threads reach them. Every output downstream of a reduction is stored by
// the one epilogue, and so has its thread bindings.

#include <algorithm>

#include "compiler/faults/faults.h"
#include "compiler/faults/wrong_kernels.h"
#include "compiler/kernel/lowering.h"

namespace fuseproof {
namespace {

using kernel::BufferKind;
using kernel::BufferRef;
using kernel::RegId;

class ReductionLowering {
 public:
  explicit ReductionLowering(Lowering& l)
      : l_(l), builder_(l.builder), schedule_(l.schedule), fusion_(l.fusion), totals_(fusion_.reductions.size()) {
    rows_ = l.spread(l.origin(), kept_axes_of(fusion_), "i");
    pieces_ = l.with_tail(l.spread(rows_.place, ~kept_axes_of(fusion_), "k"));
    rows_.place.lanes = schedule_.row_lanes();

    part_ = builder_.block_number("part", fusion_.parts);
    const int64_t block_rows = schedule_.serial_rows * schedule_.row_threads;
    const Affine block = builder_.block_number("block", ceil_div(l.count(rows_), block_rows));
    threads_ = l.declare_row_threads();
    serial_ = builder_.iteration_number("serial", schedule_.serial_rows);
    row_number_ = (block * block_rows) + (serial_ * schedule_.row_threads) + threads_.row;
    for (const Piece& piece : pieces_)
      iterations_.push_back(
          builder_.iteration_number(iterations_.empty() ? "trip" : "tail_trip", iterations_over(piece)));
  }

  void run() {
    for (TermId term : schedule_.preloaded) preload(term);
    builder_.repeat(serial_, [&] {
      for (const RowPass& pass : schedule_.passes) {
        sweep(pass);
        for (size_t reduction : pass.reductions) offer(reduction);
        if (&pass == &schedule_.passes.back()) break;
        for (size_t reduction : pass.reductions) gather(reduction);
      }
      epilogue();
    });
  }

 private:
  /// A term that is kept on-chip, and the index at which the current point's part of it starts.
  struct Stash {
    BufferRef buffer;
    Affine index;
    int64_t lanes = 1;
  };

  int64_t iterations_over(const Piece& piece) { return ceil_div(l_.count(piece), schedule_.peers * fusion_.parts); }

  void in_row(const std::function<void()>& inside) { builder_.split(row_number_, rows_.coordinates, inside); }

  void along_row(size_t piece, const std::function<void()>& inside) {
    const Affine vector =
        (((part_ * iterations_over(pieces_[piece])) + iterations_[piece]) * schedule_.peers) + threads_.peer;
    builder_.repeat(iterations_[piece], [&] { builder_.split(vector, pieces_[piece].coordinates, inside); });
  }

  /// Makes room for a thread's share of a row. In shared memory, neighbouring threads have neighbouring vectors.
  Stash stash_for_row(TermId term, BufferKind assignment, std::string purpose) {
    const kernel::Kernel& kernel = builder_.kernel();
    const int64_t threads = assignment == BufferKind::Shared ? kernel.threads() : 1;
    const Affine slot = (iterations_[0] * threads) + (threads > 1 ? kernel.flatten(kernel.thread_vars) : Affine());
    const int64_t elements = iterations_over(pieces_[0]) * threads * schedule_.lanes;
    return {builder_.buffer(assignment, fusion_.terms[term].dtype, elements, std::move(purpose)),
            slot * schedule_.lanes, schedule_.lanes};
  }

  std::string name_of(TermId id) const {
    const Term& term = fusion_.terms[id];
    return term.kind == Term::Kind::Load ? "read" + std::to_string(term.integer)
                                         : std::string(kernel::name_of(term.op));
  }

  void preload(TermId term) {
    const bool is_by_row = (axes_of_terms(fusion_)[term] & kept_axes_of(fusion_)) != 0;
    const std::string purpose = name_of(term) + ", loaded ahead";
    const Stash stash =
        is_by_row ? Stash{builder_.buffer(BufferKind::Local, fusion_.terms[term].dtype, schedule_.serial_rows, purpose),
                          serial_}
                  : stash_for_row(term, BufferKind::Local, purpose);
    const auto fill = [&] {
      builder_.store(stash.buffer, stash.index,
                     l_.emitter(is_by_row ? rows_.place : pieces_[0].place).emit_each_lane(term));
    };
    if (is_by_row) {
      builder_.repeat(serial_, [&] { in_row(fill); });
    } else {
      along_row(0, fill);
    }
    stashes_[term] = stash;
  }

  /// Makes an emitter that knows the results of the reductions so far, and the terms that are kept on-chip.
  TermEmitter row_emitter() {
    TermEmitter emitter = l_.emitter(rows_.place);
    for (const auto& [term, stash] : stashes_)
      emitter.provide(term, [this, from = stash] { return Lanes{builder_.load(from.buffer, from.index, from.lanes)}; });
    for (size_t reduction = 0; reduction < totals_.size(); ++reduction) {
      for (size_t field = 0; field < fusion_.reductions[reduction].results.size(); ++field)
        emitter.bind(fusion_.reductions[reduction].results[field], {field_of(reduction, field)});
    }
    return emitter;
  }

  std::vector<RegId> field_of(size_t reduction, size_t field) const {
    std::vector<RegId> registers;
    for (const Partial& total : totals_[reduction]) registers.push_back(total[field]);
    return registers;
  }

  void sweep(const RowPass& pass) {
    for (size_t reduction : pass.reductions) {
      totals_[reduction].resize(static_cast<size_t>(schedule_.row_lanes()));
      for (Partial& total : totals_[reduction]) total = l_.accumulator(reduction).identity();
    }
    std::map<TermId, Stash> saved;
    for (TermId term : pass.saved)
      saved[term] = stash_for_row(term, schedule_.assignments.at(term), "a row of " + name_of(term));

    in_row([&] {
      TermEmitter outer = row_emitter();
      for (TermId term : pass.row_terms) outer.emit(term);
      for (size_t piece = 0; piece < pieces_.size(); ++piece) {
        along_row(piece, [&] {
          TermEmitter emitter = outer.inside(pieces_[piece].place);
          for (size_t reduction : pass.reductions)
            accumulate(reduction, emitter, static_cast<size_t>(pieces_[piece].place.lanes));
          emitter.store(pass.writes);
          // Saving comes after every load, so that a row can take the place of the one that it is made from.
          for (TermId term : pass.saved) emitter.emit(term);
          for (const auto& [term, stash] : saved)
            builder_.store(stash.buffer, stash.index, emitter.emit_each_lane(term));
        });
      }
    });
    stashes_.merge(saved);
  }

  void accumulate(size_t reduction, TermEmitter& emitter, size_t lanes) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      Partial term;
      for (TermId input : fusion_.reductions[reduction].inputs) term.push_back(emitter.emit(input)[lane]);
      l_.accumulator(reduction).combine(totals_[reduction][schedule_.is_inner() ? 0 : lane], term);
    }
  }

  /// Returns the index of a sharer's first total. Neighbouring rows use neighbouring banks.
  Affine scratch_index(const Affine& sharer) const {
    return (sharer * (schedule_.row_threads * schedule_.row_lanes())) + threads_.row;
  }

  /// Combines the totals within each warp, and leaves those for the other warps to see.
  void offer(size_t reduction) {
    const Accumulator accumulator = l_.accumulator(reduction);
    const int64_t lane_distance = schedule_.is_inner() ? 1 : schedule_.row_threads;
    for (const Partial& total : totals_[reduction]) {
      for (int64_t mask = schedule_.shuffled_peers() / 2; mask > 0; mask /= 2) {
        Partial other;
        for (RegId field : total) other.push_back(builder_.shuffle(field, mask * lane_distance));
        accumulator.combine(total, other);
      }
      if (planted(Fault::RoundedPartials) && schedule_.sharers() * fusion_.parts > 1)
        faults::round_total(builder_, accumulator, total[0]);
    }
    if (schedule_.sharers() == 1) return;

    for (size_t field = 0; field < totals_[reduction][0].size(); ++field) {
      const std::vector<RegId> registers = field_of(reduction, field);
      const BufferRef scratch =
          builder_.buffer(BufferKind::Shared, builder_.dtype_of(registers[0]),
                          schedule_.sharers() * schedule_.row_threads * schedule_.row_lanes(), "each warp's total");
      builder_.split(threads_.lane, {}, [&] {
        builder_.store(scratch, scratch_index(threads_.sharer), registers, schedule_.row_threads);
      });
      scratch_[reduction].push_back(scratch);
    }
  }

  /// Every thread that does this adds the same totals in the same order.
  void gather(size_t reduction) {
    if (schedule_.sharers() == 1) return;
    const Accumulator accumulator = l_.accumulator(reduction);
    std::vector<Partial>& totals = totals_[reduction];
    for (Partial& total : totals) total = accumulator.identity();
    builder_.loop("other", schedule_.sharers(), [&](const Affine& other) {
      std::vector<Partial> theirs(totals.size());
      for (BufferRef scratch : scratch_[reduction]) {
        const std::vector<RegId> field =
            builder_.load(scratch, scratch_index(other), std::ssize(totals), schedule_.row_threads);
        for (size_t lane = 0; lane < totals.size(); ++lane) theirs[lane].push_back(field[lane]);
      }
      for (size_t lane = 0; lane < totals.size(); ++lane) accumulator.combine(totals[lane], theirs[lane]);
    });
  }

  void epilogue() {
    std::vector<size_t> bound;
    std::vector<size_t> unbound;
    for (size_t write : l_.writes_for_each_row()) {
      const bool is_cast = !fusion_.writes[write].is_partial && fusion_.writes[write].node->op == Op::To;
      (planted(Fault::UnboundCast) && is_cast ? unbound : bound).push_back(write);
    }
    if (!unbound.empty()) {
      builder_.loop("unbound", l_.count(rows_), [&](const Affine& row) {
        builder_.split(row, rows_.coordinates, [&] { row_emitter().store(unbound); });
      });
    }
    if (bound.empty()) return;
    builder_.split(threads_.peer, {}, [&] {
      for (size_t reduction : schedule_.passes.back().reductions) gather(reduction);
      in_row([&] { row_emitter().store(bound, part_ * fusion_.rows()); });
    });
  }

  Lowering& l_;
  KernelBuilder& builder_;
  const Schedule& schedule_;
  const Fusion& fusion_;
  Piece rows_;
  std::vector<Piece> pieces_;       ///< A row consists of its vectors, and perhaps a tail.
  std::vector<Affine> iterations_;  ///< Each piece has its own iteration number.
  RowThreads threads_;
  Affine part_;
  Affine serial_;
  Affine row_number_;                         ///< This counts rows across the whole grid.
  std::vector<std::vector<Partial>> totals_;  ///< They are indexed by reduction, and then by the thread's row.
  std::map<size_t, std::vector<BufferRef>> scratch_;
  std::map<TermId, Stash> stashes_;
};

}  // namespace

void lower_reduction(Lowering& lowering) { ReductionLowering(lowering).run(); }

}  // namespace fuseproof
