#include "oracle/checker/values/identities.h"

#include <algorithm>
#include <array>

namespace fuseproof::checker::values {
namespace {

constexpr bool kIdempotent = true;

Scalar zero(DType /*dtype*/) { return {}; }
Scalar one(DType dtype) { return reference::convert({1}, DType::I64, dtype); }
Scalar all_bits(DType dtype) { return {reference::wrap_to(dtype, -1)}; }

Scalar highest(DType dtype) {
  if (is_float(dtype)) return {.real = HUGE_VAL};
  if (dtype == DType::Bool || dtype == DType::U8) return all_bits(dtype);
  return {std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(dtype)))};
}

Scalar lowest(DType dtype) {
  if (is_float(dtype)) return {.real = -HUGE_VAL};
  return {dtype == DType::Bool || dtype == DType::U8 ? 0 : -highest(dtype).integer - 1};
}

constexpr auto kIdentities = std::to_array<Identities>({
    {ScalarOp::Add, zero, !kIdempotent, ScalarOp::Or},
    {ScalarOp::Mul, one, !kIdempotent, ScalarOp::And},
    {ScalarOp::Max, lowest, kIdempotent, ScalarOp::Or},
    {ScalarOp::Min, highest, kIdempotent, ScalarOp::And},
    {ScalarOp::Or, zero, kIdempotent},
    {ScalarOp::And, all_bits, kIdempotent},
    {ScalarOp::Xor},
    {ScalarOp::Eq},
    {ScalarOp::Ne},
});

}  // namespace

std::span<const Identities> identities() { return kIdentities; }

const Identities* identities_of(ScalarOp op) {
  const auto* found = std::ranges::find(kIdentities, op, &Identities::op);
  return found == kIdentities.end() ? nullptr : found;
}

}  // namespace fuseproof::checker::values
