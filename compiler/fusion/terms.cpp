#include "compiler/fusion/terms.h"

#include <bit>

#include "compiler/fusion/literals.h"

namespace fuseproof {

using kernel::ScalarOp;

TermId Terms::add(const Term& term) {
  // A float is keyed by its bits, so that -0 differs from 0 and a NaN equals itself.
  const auto [entry, is_new] = known_.try_emplace(
      {term.kind, term.dtype, term.integer, std::bit_cast<uint64_t>(term.real), term.op, term.operands});
  if (is_new) entry->second = terms_.add(term);
  return entry->second;
}

TermId Terms::compute(ScalarOp op, std::vector<TermId> operands) {
  const DType dtype = is_comparison(op) ? DType::Bool : terms_[operands.back()].dtype;
  return add({.kind = Term::Kind::Compute, .dtype = dtype, .op = op, .operands = std::move(operands)});
}

TermId Terms::cast(TermId term, DType dtype) {
  if (terms_[term].dtype == dtype) return term;
  return add({.kind = Term::Kind::Compute, .dtype = dtype, .op = ScalarOp::Cast, .operands = {term}});
}

TermId Terms::constant(const Argument& number, DType dtype) {
  const DType held = arithmetic_dtype(dtype);
  if (is_float(held)) return cast(add({.dtype = held, .real = literal_real(number, held)}), dtype);
  return add({.dtype = dtype, .integer = literal_integer(number, dtype)});
}

}  // namespace fuseproof
