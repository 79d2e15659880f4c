#pragma once

#include "oracle/checker/values/terms.h"

namespace fuseproof::checker::values {

/// Replaces atoms by indices, all at once. The variable of a fold is renamed where it would capture one of theirs.
class Substitution {
 public:
  Substitution(Terms& terms, const Bindings& bindings);

  /// Puts `value` in the place of a carried term, which `marker` is free in. This is the one replacement that a fold
  /// may capture, since a register under a fold over the lanes of a warp is that of each lane in turn.
  void close(TermId carried, TermId value, const Variables& marker);

  TermId operator()(TermId term);
  Index operator()(const Index& index);
  Range operator()(const Range& range) { return {(*this)(range.index), range.count}; }

 private:
  bool touches(const Variables& free) const { return always_ || (free & touched_).any(); }
  Index replaced(AtomId atom);
  TermId replaced(const Term& term);
  TermId under_binder(const Term& fold);

  Terms& terms_;
  Bindings bindings_;
  Variables bound_;       ///< The atoms that are replaced depend on these.
  Variables touched_;     ///< A term that has none of these stays as it is.
  Variables introduced_;  ///< The replacements depend on these.
  bool always_ = false;   ///< An atom without variables is replaced, so no term can be skipped.
  Bindings atoms_;
  std::unordered_map<TermId, TermId> done_;
  std::vector<std::pair<TermId, TermId>> closed_;
};

}  // namespace fuseproof::checker::values
