#include "compiler/kernel/accumulator.h"

#include <limits>

#include "compiler/faults/faults.h"
#include "compiler/faults/wrong_kernels.h"

namespace fuseproof {
namespace {

using kernel::RegId;
using enum kernel::ScalarOp;

int64_t highest_of(DType dtype) {
  if (dtype == DType::Bool) return 1;
  if (dtype == DType::U8) return std::numeric_limits<uint8_t>::max();
  return std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(dtype)));
}

int64_t lowest_of(DType dtype) { return dtype == DType::Bool || dtype == DType::U8 ? 0 : -highest_of(dtype) - 1; }

}  // namespace

Partial Accumulator::identity() const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reduction_.combiner == Combiner::Sum) return {builder_.constant(dtype_, 0, 0)};
  if (reduction_.combiner == Combiner::Product) return {builder_.constant(dtype_, 1, 1)};
  Partial partial = {wants_largest() ? builder_.constant(dtype_, lowest_of(dtype_), -kInfinity)
                                     : builder_.constant(dtype_, highest_of(dtype_), kInfinity)};
  if (reduction_.inputs.size() > 1) partial.push_back(builder_.constant(DType::I64, highest_of(DType::I64), 0));
  return partial;
}

kernel::ScalarOp Accumulator::scalar_op() const {
  if (reduction_.combiner == Combiner::Sum) return dtype_ == DType::Bool ? Or : Add;
  if (reduction_.combiner == Combiner::Product) return dtype_ == DType::Bool ? And : Mul;
  return wants_largest() ? Max : Min;
}

/// NaN beats every number, and the earlier position wins a tie.
RegId Accumulator::beats(const Partial& challenger, const Partial& holder) const {
  const auto op = [&](kernel::ScalarOp scalar_op, RegId a, RegId b) { return builder_.compute(scalar_op, {a, b}); };
  RegId better = wants_largest() ? op(Lt, holder[0], challenger[0]) : op(Lt, challenger[0], holder[0]);
  RegId tied = op(Eq, challenger[0], holder[0]);
  if (is_float(dtype_)) {
    const RegId is_nan = op(Ne, challenger[0], challenger[0]);
    better = op(Or, better, op(And, is_nan, op(Eq, holder[0], holder[0])));
    tied = op(Or, tied, is_nan);
  }
  return op(Or, better, op(And, tied, op(Lt, challenger[1], holder[1])));
}

void Accumulator::combine(const Partial& total, const Partial& other) const {
  if (reduction_.inputs.size() > 1) {
    const RegId replaces = beats(other, total);
    for (size_t i = 0; i < total.size(); ++i)
      builder_.add({kernel::Compute{total[i], Select, {replaces, other[i], total[i]}}});
    return;
  }
  builder_.add({kernel::Compute{total[0], scalar_op(), {total[0], other[0]}}});
  if (planted(Fault::F16Accumulation)) faults::round_total(builder_, *this, total[0]);
}

void Accumulator::combine_if(RegId condition, const Partial& total, const Partial& other) const {
  Partial chosen = identity();
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = builder_.compute(Select, {condition, other[i], chosen[i]});
  combine(total, chosen);
}

}  // namespace fuseproof
