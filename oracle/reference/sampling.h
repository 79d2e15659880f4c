#pragma once

// Sampled bounds, for programs so deep that intervals say nothing. Intervals forget that errors cancel, so here several
// noisy runs go along with them, statement by statement:
//
//   operands' bounds ───── the statement, on intervals ─────► interval ──┐
//                                                                        ├─► the result's bound
//   each run's operands ── drawn, then the same statement ──► spread ────┘
//
// A run's noise is whatever the profile allows in one statement, so exact work stays exact and no operator is defined
// twice. An element's *spread* is the root mean square of how far the runs fall from its defined value. Its bound is
// the part of its interval within `kSpreads` spreads.
//
// A few runs can all miss a jump, a kink or a pole, but the interval cannot, since it starts from the operands' whole
// bounds. So comparisons, indices and conditions are decided by intervals alone, and where an interval is wider than
// cancellation can explain, it stands and the runs are pushed apart to match.
//
// This is evidence and not proof. docs/numerics.md has the limits, and docs/figures.md the rate of false alarms.

#include <set>
#include <unordered_map>

#include "oracle/reference/evaluate.h"

namespace fuseproof::reference {

inline constexpr double kSpreads = 12;

/// The noisy runs of one call. They are the same every time. If they would take too much memory, that is "unsupported".
class Sampling {
 public:
  /// `call` holds the arguments of `graph`.
  Sampling(const Function& graph, Call& call);

  /// Narrows the intervals that a fresh result holds. `number` says which of the statement's results it is.
  void narrow_result(const Node& node, const Tensors& tensors, const Tensor& result, size_t number);
  void write_in_place(const Node& node, const Tensors& tensors);

  void forget(size_t storage);
  /// After a statement at the top level of the graph, forgets each storage that no later one can reach.
  void forget_dead(const Node& node, const Tensors& tensors);

 private:
  /// Gives every run its own copy of a storage, starting from the reference's bounds.
  void hold(size_t storage);
  void run_samples(const Node& node, const Tensors& tensors, const Tensor& target, const std::vector<int64_t>& offsets,
                   size_t number);
  void narrow(const Node& node, const Tensor& target, const std::vector<int64_t>& offsets);

  Call& call_;
  Profile profile_of_samples_;
  std::vector<Sample> samples_;
  std::set<size_t> held_;
  int64_t held_elements_ = 0;
  DType coarsest_ = DType::F64;                        ///< The narrowest float that the runs have computed in so far.
  std::unordered_map<const Node*, size_t> positions_;  ///< This numbers the statements at the top level.
  IdVector<ValueId, size_t> last_uses_;                ///< Each value is last used at this position.
  std::unordered_map<size_t, size_t> needed_until_;    ///< Each storage is needed up to this position.
};

}  // namespace fuseproof::reference
