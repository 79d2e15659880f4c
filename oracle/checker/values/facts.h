// What is known of the variables at some point of a proof, and what follows from that.
//
// The questions are small and there are thousands of them in a kernel, so no solver is asked. An inequality is proved
// by cancelling its atoms against a few of the facts, as in Fourier-Motzkin elimination, until the bounds show it. An
// answer of false only means that this did not succeed.

#pragma once

#include "oracle/checker/values/index.h"

namespace fuseproof::checker::values {

/// A conjunction of ranges. The first is the empty one.
enum class FactsId : uint32_t {};

class Facts {
 public:
  explicit Facts(Indices& indices) : indices_(indices) { sets_.add({}); }

  FactsId with(FactsId facts, const Range& range);
  /// Keeps the facts that mention one of the variables.
  FactsId about(FactsId facts, const Variables& variables);
  /// Keeps the others.
  FactsId apart_from(FactsId facts, const Variables& variables);
  const Variables& free(FactsId facts) const { return sets_[facts].free; }

  bool are_contradictory(FactsId facts) const { return sets_[facts].is_contradictory; }
  bool implies(FactsId facts, const Range& range);
  bool excludes(FactsId facts, const Range& range);
  bool are_equal(FactsId facts, const Index& a, const Index& b);

  /// Returns an index that is equal under the facts, with its coordinates written as quotients.
  Index expanded(FactsId facts, const Index& index);

 private:
  struct Set {
    std::vector<Range> ranges;
    /// The ranges give these, which are expanded and not negative.
    std::vector<Index> inequalities;
    Variables free;
    std::map<AtomId, Index> expansions;
    std::map<Index, bool> answers;
    bool is_contradictory = false;
  };

  FactsId filtered(FactsId facts, const Variables& variables, bool are_wanted);
  Index expanded(FactsId facts, AtomId atom);
  /// The index must be expanded.
  bool is_not_negative(FactsId facts, const Index& index);
  bool follows(const std::vector<Index>& inequalities, const Index& index, int steps) const;

  Indices& indices_;
  IdVector<FactsId, Set> sets_;
  std::map<std::pair<FactsId, Range>, FactsId> known_;
};

}  // namespace fuseproof::checker::values
