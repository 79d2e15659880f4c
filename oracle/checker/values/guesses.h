// Guesses which element of a row a leaf of a reduction stands for. Each guess is checked, so nothing here is trusted: a
// poor one can only leave a reduction unproved.

#pragma once

#include <functional>
#include <set>

#include "oracle/checker/values/row_axes.h"
#include "oracle/checker/values/tiling.h"

namespace fuseproof::checker::values {

class Guesser {
 public:
  using Accept = std::function<bool(const Index&)>;

  Guesser(Terms& terms, const Term& fold);

  /// Offers positions until one is accepted. Where the leaves are all alike, each is offered one that no other has
  /// taken.
  bool try_each(TermId leaf, const Contribution& where, const Variables& taken, const Accept& accept);
  /// Takes back all the accepted guesses but the first `count`.
  void forget_after(size_t count);

 private:
  /// Two guesses that have one key would take the same elements.
  using Key = std::pair<int64_t, Index>;
  struct Guess {
    Index position;
    Key key;
  };

  bool offer(const Guess& guess, const Accept& accept);
  std::vector<Guess> by_guards(const Contribution& where);
  std::vector<Shape> shapes_for(const Range& guard) const;
  void add_guesses(const Range& guard, const Shape& counted, std::vector<Guess>& guesses);
  void add_guesses(const Range& rows, const Range& points, std::vector<Guess>& guesses);
  std::optional<Index> by_addresses(TermId leaf, const Variables& taken);
  bool in_turn(const Accept& accept);

  Terms& terms_;
  const Term& fold_;
  std::vector<Key> accepted_;
  std::multiset<Key> used_;
  int64_t first_unused_ = 0;
  /// The body over a variable for each axis. It is kept while those variables are not taken.
  std::optional<TermId> by_axes_;
  RowAxes axes_;
};

/// Returns each other order of the axes in which an operand of the body lies in memory. Code tends to walk a row so.
std::set<std::vector<AtomId>> memory_orders(const Terms& terms, const RowAxes& axes, TermId body);

}  // namespace fuseproof::checker::values
