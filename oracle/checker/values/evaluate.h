// Bounds a term on data, with the reference's own interval arithmetic. A number outside the bound is wrong under every
// order and rounding that the numerics profile allows, which is what makes a difference of terms a real one.

#pragma once

#include <functional>

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

using reference::Element;

class Evaluator {
 public:
  using Read = std::function<Element(SourceId, DType, int64_t)>;

  /// With `slack`, each operation on floats that rounds may be off by that much of its result too.
  Evaluator(const Terms& terms, Read read, double slack = 0) : terms_(terms), read_(std::move(read)), slack_(slack) {}

  void bind(AtomId variable, int64_t value);
  /// Data on which the term commits an error of the language are bad input, and an unknown term is unsupported.
  Element operator()(TermId term) { return value_of(term).value; }
  int64_t operator()(const Index& index);
  /// Returns what a fold of updates brings to each element.
  std::map<int64_t, std::vector<Element>> arrivals(TermId updates);

  /// Counts the operations so far. Evaluation is given up as unsupported beyond `limit`.
  int64_t work = 0;
  int64_t limit = std::numeric_limits<int64_t>::max();

 private:
  struct Value {
    Element value;
    Element position = {};
  };
  /// A term's value holds until one of its variables changes.
  struct Remembered {
    Value value;
    int64_t time = 0;
    std::vector<size_t> variables;
  };

  Value value_of(TermId id);
  Value computed(const Term& term);
  Element applied(const Term& term);
  Value folded(const Term& fold);
  template <class Visit>
  void for_each_value(const Term& fold, const Visit& visit);
  Element loosened(Element element) const;

  const Terms& terms_;
  Read read_;
  double slack_;
  std::unordered_map<AtomId, int64_t> values_;
  std::array<int64_t, Variables().size()> changed_at_{};
  int64_t clock_ = 1;
  std::unordered_map<TermId, Remembered> remembered_;
};

/// Returns the bound of `op`, which a reduction folds with, on two elements of `dtype`. It must not be a sum or a
/// product of floats, whose bounds take all the operands at once.
Element combined(ScalarOp op, DType dtype, const Element& a, const Element& b);

}  // namespace fuseproof::checker::values
