// Every schedule lowers to one skeleton. `row` numbers the threads of a block that take different rows, and `peer`
// those that share one:
//
//   total = identity
//   split block * rows + row -> kept coordinates
//     for trip
//       split trip * peers + peer -> reduced coordinates
//         total = combine(total, input)              a scan, and values from before the reduction, are stored here
//   total = combine(total, shuffle(total)) ...       inner reductions: between the lanes of a warp
//   shared[...] = total; barrier                     between warps, or the peers of an outer reduction
//   if peer == 0
//     total = combine(total, shared[...]) ...
//     split block * rows + row -> kept coordinates
//       the epilogue: everything after the reduction, and its stores
//
// A pointwise kernel is the epilogue alone. Shuffles and the barrier stand outside every split, so all threads reach
// them. Every output downstream of the reduction is stored by the one epilogue, and so has its thread bindings.

#include "compiler/kernel/lower.h"

#include <algorithm>
#include <array>

#include "compiler/kernel/accumulator.h"
#include "compiler/kernel/term_emitter.h"

namespace fuseproof {
namespace {

using kernel::RegId;

constexpr std::array kScheduleNames = {"pointwise", "inner-reduction", "outer-reduction", "scan", "scatter"};

class Lowering {
 public:
  Lowering(const Schedule& schedule, const Options& options)
      : schedule_(schedule),
        fusion_(schedule.fusion),
        options_(options),
        is_inner_(schedule.kind == ScheduleKind::InnerReduction),
        row_lanes_(is_inner_ ? 1 : static_cast<size_t>(schedule.lanes)) {}

  kernel::Kernel run() {
    builder_.kernel().scheduler = kScheduleNames.at(index_of(schedule_.kind));
    declare_coordinates();
    declare_threads();
    if (fusion_.reduction) {
      reduce(*fusion_.reduction);
    } else if (fusion_.is_scatter()) {
      scatter();
    } else {
      epilogue(row_number_, writes_where([](const Fusion::Write& /*write*/) { return true; }));
    }
    return std::move(builder_.kernel());
  }

 private:
  void declare_coordinates() {
    for (size_t axis = 0; axis < fusion_.domain.size(); ++axis) {
      const int64_t lanes = axis == index_of(schedule_.vector_axis) ? schedule_.lanes : 1;
      const bool is_kept = axis < fusion_.kept_axes();
      point_.emplace_back();
      if (fusion_.domain[axis] == lanes) continue;
      std::vector<VarId>& coordinates = is_kept ? kept_ : reduced_;
      coordinates.push_back(
          builder_.variable((is_kept ? "i" : "k") + std::to_string(coordinates.size()), fusion_.domain[axis] / lanes));
      point_.back() = Affine::of(coordinates.back(), lanes);
    }
  }

  Affine thread_variable(const std::string& name, int64_t extent) {
    if (extent == 1) return {};
    builder_.kernel().thread_vars.push_back(builder_.variable(name, extent));
    return Affine::of(builder_.kernel().thread_vars.back());
  }

  /// The variable declared last changes from one thread to the next.
  void declare_threads() {
    const int64_t peers = schedule_.reduction_threads;
    if (is_inner_) {
      shuffled_peers_ = std::min(peers, kernel::kWarpSize);
      row_ = thread_variable("row", schedule_.row_threads);
      sharer_ = thread_variable("warp", peers / shuffled_peers_);
      lane_ = thread_variable("lane", shuffled_peers_);
    } else {
      sharer_ = thread_variable("peer", peers);
      row_ = thread_variable("row", schedule_.row_threads);
    }
    row_number_ = row_;
    const int64_t blocks = ceil_div(builder_.kernel().count(kept_), schedule_.row_threads);
    if (blocks > kernel::kMaxGridBlocks)
      unsupported({fusion_.lines.back(), 1}, "the kernel would need more than 2^31 blocks");
    if (blocks == 1) return;
    builder_.kernel().block_vars = {builder_.variable("block", blocks)};
    row_number_ += Affine::of(builder_.kernel().block_vars[0], schedule_.row_threads);
  }

  template <class Test>
  std::vector<size_t> writes_where(const Test& test) const {
    std::vector<size_t> numbers;
    for (size_t i = 0; i < fusion_.writes.size(); ++i) {
      if (test(fusion_.writes[i])) numbers.push_back(i);
    }
    return numbers;
  }

  Lanes results() const {
    Lanes lanes;
    for (const Partial& total : totals_) lanes.registers.push_back(total.back());
    return lanes;
  }

  void epilogue(const Affine& row_number, const std::vector<size_t>& writes) {
    if (writes.empty()) return;
    builder_.split(row_number, kept_, [&] {
      TermEmitter emitter(builder_, schedule_, options_.target, point_, row_lanes_);
      emitter.set_reduced(results());
      emitter.store(writes);
    });
  }

  /// All the points that could meet belong to one thread, which takes them in order. So it needs no atomics.
  void scatter() {
    builder_.split(row_number_, kept_, [&] {
      builder_.loop("trip", builder_.kernel().count(reduced_), [&](const Affine& trip) {
        builder_.split(trip, reduced_,
                       [&] { TermEmitter(builder_, schedule_, options_.target, point_, row_lanes_).store({0}); });
      });
    });
  }

  void reduce(const Fusion::Reduction& reduction) {
    const Accumulator accumulator(builder_, reduction, fusion_.terms[reduction.input].dtype, options_.fault);
    for (size_t lane = 0; lane < row_lanes_; ++lane) totals_.push_back(accumulator.identity());
    accumulate_serially(reduction, accumulator);
    combine_by_shuffles(accumulator);
    for (const Partial& total : totals_) {
      if (options_.fault == Fault::RoundedPartials && sharers() > 1) accumulator.narrow(total);
    }
    const std::vector<kernel::BufferRef> scratch = publish_to_shared();

    const auto is_unbound = [&](const Fusion::Write& write) {
      return options_.fault == Fault::UnboundCast && write.node->op == Op::To;
    };
    builder_.split(sharer_ * shuffled_peers_ + lane_, {}, [&] {
      combine_from_shared(scratch, accumulator);
      epilogue(row_number_, writes_where([&](const Fusion::Write& write) {
                 return !write.in_reduction_loop && !is_unbound(write);
               }));
    });
    const std::vector<size_t> unbound =
        writes_where([&](const Fusion::Write& write) { return !write.in_reduction_loop && is_unbound(write); });
    if (!unbound.empty())
      builder_.loop("unbound", builder_.kernel().count(kept_), [&](const Affine& row) { epilogue(row, unbound); });
  }

  void accumulate_serially(const Fusion::Reduction& reduction, const Accumulator& accumulator) {
    const int64_t peers = schedule_.reduction_threads;
    const auto one_trip = [&] {
      const auto lanes = static_cast<size_t>(schedule_.lanes);
      TermEmitter emitter(builder_, schedule_, options_.target, point_, lanes);
      for (size_t lane = 0; lane < lanes; ++lane) {
        Partial term = {emitter.emit(reduction.input)[lane]};
        if (reduction.position) term.push_back(emitter.emit(*reduction.position)[lane]);
        accumulator.combine(totals_[is_inner_ ? 0 : lane], term);
      }
      emitter.set_reduced(results());
      emitter.store(writes_where([](const Fusion::Write& write) { return write.in_reduction_loop; }));
    };
    builder_.split(row_number_, kept_, [&] {
      builder_.loop("trip", ceil_div(builder_.kernel().count(reduced_), peers), [&](const Affine& trip) {
        builder_.split(trip * peers + sharer_ * shuffled_peers_ + lane_, reduced_, one_trip);
      });
    });
  }

  void combine_by_shuffles(const Accumulator& accumulator) {
    for (int64_t mask = shuffled_peers_ / 2; mask > 0; mask /= 2) {
      Partial other;
      for (RegId source : totals_[0]) {
        other.push_back(builder_.new_register(builder_.dtype_of(source)));
        builder_.add({kernel::Shuffle{other.back(), source, mask}});
      }
      accumulator.combine(totals_[0], other);
    }
  }

  int64_t sharers() const { return schedule_.reduction_threads / shuffled_peers_; }

  /// Moves field number `field` of each lane's partial result. Neighbouring rows use neighbouring banks.
  void move_shared(bool is_store, kernel::BufferRef buffer, const Affine& sharer, const std::vector<Partial>& partials,
                   size_t field) {
    const int64_t rows = schedule_.row_threads;
    kernel::Transfer transfer{is_store, buffer, sharer * (rows * std::ssize(partials)) + row_, {}, rows, 1};
    for (const Partial& partial : partials) transfer.lanes.push_back(partial[field]);
    builder_.add({std::move(transfer)});
  }

  std::vector<kernel::BufferRef> publish_to_shared() {
    std::vector<kernel::BufferRef> scratch;
    if (sharers() == 1) return scratch;
    builder_.split(lane_, {}, [&] {
      for (size_t field = 0; field < totals_[0].size(); ++field) {
        scratch.push_back(builder_.shared_buffer(builder_.dtype_of(totals_[0][field]),
                                                 sharers() * schedule_.row_threads * std::ssize(totals_)));
        move_shared(true, scratch.back(), sharer_, totals_, field);
      }
    });
    if (options_.fault != Fault::MissingBarrier) builder_.add({kernel::Barrier{}});
    return scratch;
  }

  void combine_from_shared(const std::vector<kernel::BufferRef>& scratch, const Accumulator& accumulator) {
    if (scratch.empty()) return;
    builder_.loop("other", sharers() - 1, [&](const Affine& other) {
      std::vector<Partial> partials = totals_;
      for (size_t field = 0; field < scratch.size(); ++field) {
        for (Partial& partial : partials) partial[field] = builder_.new_register(builder_.dtype_of(partial[field]));
        move_shared(false, scratch[field], other + 1, partials, field);
      }
      for (size_t lane = 0; lane < totals_.size(); ++lane) accumulator.combine(totals_[lane], partials[lane]);
    });
  }

  const Schedule& schedule_;
  const Fusion& fusion_;
  const Options& options_;
  bool is_inner_;
  size_t row_lanes_;  ///< Rows that one thread holds.
  KernelBuilder builder_;

  std::vector<VarId> kept_;
  std::vector<VarId> reduced_;
  std::vector<Affine> point_;
  Affine row_;
  Affine row_number_;  ///< Across the grid.
  // A thread's peer number is sharer * shuffled_peers + lane. Lanes meet by shuffles, and sharers in shared memory.
  Affine sharer_;
  Affine lane_;
  int64_t shuffled_peers_ = 1;
  std::vector<Partial> totals_;
};

}  // namespace

kernel::Kernel lower_to_kernel(const Schedule& schedule, const Options& options) {
  return Lowering(schedule, options).run();
}

}  // namespace fuseproof
