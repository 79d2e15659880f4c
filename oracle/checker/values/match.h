// Decides whether what code computes is one of the values that the graph allows, at each point where some facts hold.
//
// The graph's term leads. Two terms match if they are the same operation of operands that match, up to the table of
// identities, with indices compared under the facts and a case for each side of a guard. Only where the graph has a
// fold is the code's term regrouped (folds.h).

#pragma once

#include "oracle/checker/values/conditions.h"
#include "oracle/checker/values/facts.h"

namespace fuseproof::checker::values {

class Matcher {
 public:
  explicit Matcher(Terms& all_terms) : terms(all_terms), facts(all_terms.indices) {}

  /// False only means that no match was found.
  bool matches(TermId got, TermId wanted, FactsId known = {});
  /// Allows this many more steps. A match that needs more is given up as unsupported.
  void allow(int64_t steps) { steps_left_ = steps; }
  void take_a_step();

  Terms& terms;
  Facts facts;

 private:
  bool decide(TermId got, TermId wanted, FactsId known);
  bool has_the_form(TermId got, const Term& wanted, FactsId known);
  bool has_the_operands(const Term& got, const Term& wanted, FactsId known);
  bool has_the_index(const Index& got, const Index& wanted, FactsId known);
  bool is_equal_otherwise(TermId got, TermId wanted, FactsId known);
  template <class Holds>
  bool in_each_case(const Choice& choice, FactsId known, const Holds& holds);

  std::map<std::tuple<TermId, TermId, FactsId>, bool> answers_;
  int64_t steps_left_ = 2'000'000;
};

}  // namespace fuseproof::checker::values
