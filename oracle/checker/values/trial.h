#pragma once

#include <set>

#include "oracle/checker/values/data.h"
#include "oracle/checker/values/launches.h"

namespace fuseproof::checker::values {

/// An element of a source, counted in the source's own dtype.
using Cell = std::pair<SourceId, int64_t>;
using Data = std::map<SourceId, Filling>;

/// A stored number that the graph does not allow, or an index out of range where the graph has none.
struct WrongNumber {
  size_t write = 0;
  int64_t element = 0;
  int64_t block = 0;
  Scalar stored;
  reference::Element allowed;
  std::optional<int64_t> bad_index = {};
};

/// Runs blocks of a kernel on numbers, with the simulator's arithmetic, and holds what they store to the goals.
class Trials {
 public:
  /// The stores of `suspect` are compared first.
  Trials(Terms& terms, Goals& goals, const plan::Step& step, const kernel::Transfer* suspect);

  struct Request {
    const Data& data;
    const Launch& launch;
    /// The one element of a write that is compared. Without it, as many are as the time allows.
    std::optional<std::pair<size_t, int64_t>> only = {};
    /// If this is given, it gets the cells that either side reads.
    std::set<Cell>* cells = nullptr;
  };

  /// Returns nothing if no number is wrong, or if the data make an error of the graph.
  std::optional<WrongNumber> run(const Request& request);
  /// Whether the last run ended in an error.
  bool was_invalid() const { return was_invalid_; }

  bool has_scatter() const;
  const std::map<size_t, Goal>& goals() const { return goals_of_writes_; }
  /// Counts the statements and operations of all the runs so far.
  double work() const { return work_; }

 private:
  std::optional<WrongNumber> compare(const Request& request);

  Terms& terms_;
  Goals& goals_;
  const plan::Step& step_;
  const kernel::Transfer* suspect_;
  Facts facts_;
  std::map<size_t, Goal> goals_of_writes_;
  double work_ = 0;
  uint64_t runs_ = 0;
  bool was_invalid_ = false;
};

}  // namespace fuseproof::checker::values
