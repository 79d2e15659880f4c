#include "oracle/checker/values/accumulation.h"

namespace fuseproof::checker::values {
namespace {

class Peeler {
 public:
  Peeler(Terms& terms, TermId base, ScalarOp op)
      : terms_(terms), base_(base), op_(op), nothing_(terms.neutral(op, base)) {}

  std::optional<TermId> peel(TermId whole) {
    if (whole == base_) return nothing_;
    if (terms_[whole].depth <= terms_[base_].depth) return std::nullopt;
    if (const auto known = done_.find(whole); known != done_.end()) return known->second;
    const std::optional<TermId> rest = peel(terms_[whole]);
    return done_[whole] = rest;
  }

 private:
  std::optional<TermId> peel(const Term& whole) {
    if (whole.kind == Term::Kind::Guarded) {
      const std::optional<TermId> inside = peel(whole.operands[0]);
      const std::optional<TermId> outside = inside ? peel(whole.operands[1]) : std::nullopt;
      return inside && outside ? std::optional(terms_.guarded(whole.range(), *inside, *outside)) : std::nullopt;
    }
    for (size_t side = 0; whole.is(op_) && side < 2; ++side) {
      const TermId other = whole.operands.at(1 - side);
      if (const std::optional<TermId> rest = peel(whole.operands.at(side)))
        return *rest == nothing_ ? other : terms_.piece(terms_.apply(op_, {*rest, other}));
    }
    return std::nullopt;
  }

  Terms& terms_;
  TermId base_;
  ScalarOp op_;
  TermId nothing_;
  std::map<TermId, std::optional<TermId>> done_;
};

}  // namespace

std::optional<TermId> folded_into(Terms& terms, TermId whole, TermId base, ScalarOp op) {
  return Peeler(terms, base, op).peel(whole);
}

}  // namespace fuseproof::checker::values
