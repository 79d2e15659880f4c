// The stores that a run of one arbitrary thread has made, and what a load from on-chip memory finds among them.
//
// A store stands for all the threads and iterations that make it. To load is to solve its index for those, and to take
// its value as that thread had it:
//
//   tile[33 * y + x] = in[64 * y + x]      the store, by the thread (y, x)
//   tile[33 * x + y]                       the load, whose solution is y := x and x := y, gives in[64 * x + y]
//
// The kernel has no races, so its threads may be taken to run in lockstep. No other buffer comes between a store and
// its load. Both are proved before this runs.

#pragma once

#include "oracle/checker/values/substitution.h"

namespace fuseproof::checker::values {

struct Store {
  const kernel::Transfer* transfer = nullptr;
  Index index = {};
  std::vector<TermId> lanes = {};
  std::vector<Range> guards = {};
  /// These loops stand around the store and have ended, so it has been made in all of their iterations.
  std::vector<AtomId> loops = {};

  Index index_of_lane(size_t lane) const { return index + (transfer->lane_stride * static_cast<int64_t>(lane)); }
};

class StoreLog {
 public:
  StoreLog(Terms& terms, std::vector<AtomId> thread_variables) : terms_(terms), threads_(std::move(thread_variables)) {}

  void add(Store store) { entries_.push_back({std::move(store)}); }
  /// Returns the term of an element, for a thread that is within the guards.
  TermId load(kernel::BufferRef buffer, const Index& index, const std::vector<Range>& guards);

  /// Returns a mark for `end_loop`.
  size_t start_loop(const kernel::For& loop);
  /// `close` replaces the terms that stood for the loop's registers.
  void end_loop(size_t mark, AtomId variable, Substitution& close);

  std::vector<Store> global_stores() &&;

 private:
  struct Entry {
    Store store;
    /// It is not known what the buffer holds after this entry.
    bool is_opaque = false;
  };
  /// If the conditions hold, a store is the last of its kind to hit an element, and brings this value.
  struct Hit {
    std::vector<Range> conditions;
    TermId value{};
    /// Other threads or iterations of the store may hit the element where the conditions fail.
    bool has_rivals = false;
  };

  std::optional<Hit> hit(const Store& store, const Index& index, const std::vector<Range>& guards);

  Terms& terms_;
  std::vector<AtomId> threads_;
  std::vector<Entry> entries_;
};

}  // namespace fuseproof::checker::values
