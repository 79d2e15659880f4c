// Lowers scans, which are running totals along a row. A row is given to one thread, or to a block.

#include "compiler/faults/faults.h"
#include "compiler/faults/wrong_kernels.h"
#include "compiler/kernel/lowering.h"

namespace fuseproof {
namespace {

using kernel::RegId;
using enum kernel::ScalarOp;

/// The two kinds of scan share this: the rows, the points along one, and a last store for the values that have one
/// element for each row.
struct ScanNest {
  explicit ScanNest(Lowering& lowering)
      : l(lowering),
        rows(l.spread(l.origin(), kept_axes_of(l.fusion), "i")),
        points(l.spread(rows.place, ~kept_axes_of(l.fusion), "k")),
        block(l.builder.block_number("block", ceil_div(l.count(rows), l.schedule.row_threads))),
        threads(l.declare_row_threads()),
        iteration(l.builder.iteration_number("trip", ceil_div(l.count(points), l.schedule.peers))) {
    rows.place.lanes = l.schedule.row_lanes();
  }

  void in_row(const std::function<void()>& inside) const {
    l.builder.split((block * l.schedule.row_threads) + threads.row, rows.coordinates, inside);
  }
  void at_point(const std::function<void()>& inside) const {
    l.builder.split((iteration * l.schedule.peers) + threads.peer, points.coordinates, inside);
  }

  std::vector<RegId> read_inputs() const {
    TermEmitter emitter = l.emitter(points.place);
    std::vector<RegId> inputs = emitter.emit_each_lane(l.fusion.reductions[0].inputs[0]);
    emitter.store(l.schedule.passes[0].writes);
    return inputs;
  }
  void write_totals(const std::vector<RegId>& totals) const {
    TermEmitter emitter = l.emitter(points.place);
    emitter.bind(l.fusion.reductions[0].results[0], {totals});
    emitter.store(l.schedule.passes[1].writes);
  }
  void finish() const {
    const std::vector<size_t> writes = l.writes_for_each_row();
    if (!writes.empty())
      l.builder.split(threads.peer, {}, [&] { in_row([&] { l.emitter(rows.place).store(writes); }); });
  }

  Lowering& l;
  Piece rows;
  Piece points;
  Affine block;
  RowThreads threads;
  Affine iteration;
};

std::vector<RegId> identities(const Accumulator& accumulator, int64_t count) {
  std::vector<RegId> registers(static_cast<size_t>(count));
  for (RegId& reg : registers) reg = accumulator.identity()[0];
  return registers;
}

/// Adds to `before` the totals of the earlier lanes, and turns `total` into that of all lanes.
///
/// After the step for a mask, `total` is that of an aligned group of twice as many lanes. The upper half of the group
/// then counts the lower half as coming before it.
void scan_lanes(const ScanNest& nest, const Accumulator& accumulator, RegId before, RegId total) {
  KernelBuilder& builder = nest.l.builder;
  for (int64_t mask = 1; mask < nest.l.schedule.shuffled_peers(); mask *= 2) {
    const RegId other = builder.shuffle(total, mask);
    const RegId bit = builder.constant(DType::I64, mask, 0);
    const RegId is_upper =
        builder.compute(Eq, {builder.compute(And, {builder.index_value(nest.threads.lane), bit}), bit});
    accumulator.combine_if(is_upper, {before}, {other});
    accumulator.combine({total}, {other});
  }
}

/// Does between the warps of a row what `scan_lanes` does between the lanes of a warp.
void scan_warps(const ScanNest& nest, const Accumulator& accumulator, RegId before, RegId total) {
  KernelBuilder& builder = nest.l.builder;
  const int64_t warps = nest.l.schedule.sharers();
  if (warps == 1) return;
  const kernel::BufferRef totals = builder.buffer(kernel::BufferKind::Shared, builder.dtype_of(total),
                                                  nest.l.schedule.row_threads * warps, "each warp's total");
  const Affine first = nest.threads.row * warps;
  builder.split(nest.threads.lane, {}, [&] { builder.store(totals, first + nest.threads.sharer, {total}); });
  builder.assign(total, accumulator.identity()[0]);
  const RegId own = builder.index_value(nest.threads.sharer);
  builder.loop("other", warps, [&](const Affine& other) {
    const Partial theirs = builder.load(totals, first + other, 1);
    accumulator.combine_if(builder.compute(Lt, {builder.index_value(other), own}), {before}, theirs);
    accumulator.combine({total}, theirs);
  });
}

}  // namespace

void lower_serial_scan(Lowering& l) {
  const ScanNest nest(l);
  const Accumulator accumulator = l.accumulator(0);
  const std::vector<RegId> totals = identities(accumulator, l.schedule.lanes);
  nest.in_row([&] {
    l.builder.repeat(nest.iteration, [&] {
      nest.at_point([&] {
        const std::vector<RegId> inputs = nest.read_inputs();
        for (size_t lane = 0; lane < totals.size(); ++lane) accumulator.combine({totals[lane]}, {inputs[lane]});
        nest.write_totals(totals);
      });
    });
  });
  nest.finish();
}

/// Each iteration scans as many vectors as a row has threads, and carries their total to the next.
void lower_block_scan(Lowering& l) {
  const ScanNest nest(l);
  const Accumulator accumulator = l.accumulator(0);
  const RegId carry = accumulator.identity()[0];
  l.builder.repeat(nest.iteration, [&] {
    const std::vector<RegId> totals = identities(accumulator, l.schedule.lanes);
    const RegId total = accumulator.identity()[0];
    nest.in_row([&] {
      nest.at_point([&] {
        const std::vector<RegId> inputs = nest.read_inputs();
        for (size_t lane = 0; lane < totals.size(); ++lane) {
          accumulator.combine({total}, {inputs[lane]});
          l.builder.assign(totals[lane], total);
        }
      });
    });

    const RegId before = l.builder.compute(Move, {carry});
    scan_lanes(nest, accumulator, before, total);
    scan_warps(nest, accumulator, before, total);
    for (RegId lane : totals) accumulator.combine({lane}, {before});
    nest.in_row([&] { nest.at_point([&] { nest.write_totals(totals); }); });
    accumulator.combine({carry}, {total});
    if (planted(Fault::NarrowCarry)) faults::round_total(l.builder, accumulator, carry);
  });
  nest.finish();
}

}  // namespace fuseproof
