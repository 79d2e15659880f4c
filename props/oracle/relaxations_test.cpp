// Each relaxation allows what some compiler was seen to compute, and no more.

#include "oracle/reference/relaxations.h"

#include <numbers>

#include "props/matchers.h"
#include "props/oracle/judged.h"

namespace fuseproof::test {
namespace {

using reference::Comparison;
using reference::Relaxation;

TEST(Verdicts, NameOnlyTheRelaxationsThatTheResultNeeds) {
  const reference::Profile allowed{{Relaxation::DroppedCasts, Relaxation::UnsignedZeros, Relaxation::Reciprocals}};
  Judged zero("graph() { %x = tensor([-1.0]) %r = mul(%x, 0) return %r }");
  EXPECT_TRUE(zero.judge(zero.right(), allowed).relaxations.empty());
  const Comparison other_sign = zero.judge(zero.filled_with(0.0), allowed);
  EXPECT_FALSE(other_sign.mismatch || other_sign.unknown_because);
  EXPECT_EQ(other_sign.relaxations, std::set{Relaxation::UnsignedZeros});

  Judged error("graph() { %x = tensor([2049.25, 4097.0]) %h = to(%x, f16) %r = sub(%x, %h) return %r }");
  const Comparison dropped = error.judge(error.filled_with(0), allowed);
  EXPECT_TRUE(!dropped.mismatch && dropped.unknown_because);
  EXPECT_EQ(dropped.relaxations, std::set{Relaxation::DroppedCasts});
}

/// Holds that `allowed` passes with that relaxation and with no other, and that `too_far` fails even so.
void expect_only_with(Relaxation relaxation, const std::string& text, double allowed, double too_far) {
  SCOPED_TRACE(text);
  reference::Profile others;
  for (size_t i = 0; i < reference::kRelaxationNames.size(); ++i) others.relaxations.insert(static_cast<Relaxation>(i));
  others.relaxations.erase(relaxation);
  // Its bound holds that of a reciprocal, but eager PyTorch does not have it.
  others.relaxations.erase(Relaxation::ApproximateDivision);
  // Most of these programs take their data from literals.
  others.relaxations.erase(Relaxation::FoldedConstants);
  // These two cover a whole family of rewritten arithmetic, and PyTorch has neither.
  others.relaxations.erase(Relaxation::ReciprocalDivision);
  others.relaxations.erase(Relaxation::Regrouping);
  Judged judged(text);
  EXPECT_TRUE(judged.judge(judged.filled_with(allowed), others).mismatch);
  const Comparison relaxed = judged.judge(judged.filled_with(allowed), {{relaxation}});
  EXPECT_FALSE(relaxed.mismatch || relaxed.unknown_because);
  EXPECT_TRUE(judged.judge(judged.filled_with(too_far), {{relaxation}}).mismatch);
}

// The allowed values are those that eager PyTorch 2.11 gave on an H200.
TEST(Verdicts, AllowWhatEagerPyTorchComputesOnAGpu) {
  expect_only_with(Relaxation::NarrowScans,
                   "graph(%a: f16[6]) { %b = cumsum(%a, 0) %c = select(%b, 0, 5) %r = clone(%c) return %r }",
                   0.8447265625, 0.8);
  expect_only_with(Relaxation::InvertedDivisors, "graph() { %a = tensor([5.0]) %r = div(%a, 3) return %r }",
                   1.6666667461395264, 1.6666668653488159);
  expect_only_with(Relaxation::InvertedDivisors,
                   "graph(%a: f64[3, 6]) { %b = mean(%a, [0]) %c = select(%b, 0, 5) %r = clone(%c) return %r }",
                   -1.0356662820344784, -1.03566628203447);
}

TEST(Verdicts, OnlyADivisorThatIsANumberMayBeInverted) {
  const std::string text = "graph() { %a = tensor([5.0]) %b = tensor([3.0]) %r = div(%a, %b) return %r }";
  Judged quotient(text);
  EXPECT_TRUE(quotient.judge(quotient.filled_with(1.6666667461395264), {{Relaxation::InvertedDivisors}}).mismatch);
  expect_only_with(Relaxation::ApproximateDivision, text, 1.6666668653488159, 1.6666671037673950);
}

TEST(Verdicts, AnApproximateQuotientErrsByTwoLastPlacesAndNoMore) {
  expect_only_with(Relaxation::ApproximateDivision, "graph() { %a = tensor([0.6]) %r = reciprocal(%a) return %r }",
                   1.6666668653488159, 1.6666671037673950);
  expect_only_with(Relaxation::ApproximateDivision, "graph() { %a = tensor([1.0, 2, 2]) %r = mean(%a) return %r }",
                   1.6666668653488159, 1.6666671037673950);
  Judged wide("graph() { %a = tensor([0.6], dtype=f64) %r = reciprocal(%a) return %r }");
  EXPECT_TRUE(wide.judge(wide.filled_with(std::nextafter(1 / 0.6, 2.0)), {{Relaxation::ApproximateDivision}}).mismatch);
}

TEST(Verdicts, AChainOfConstantsMayBeFoldedInF64ButNotAChainOfData) {
  const std::string chain = "add_(%x, 16777216.0) sub_(%x, 16777000.0) %r = clone(%x) return %r }";
  Judged folded("graph() { %x = ones([1]) " + chain);
  const reference::Profile allowed{{Relaxation::FoldedConstants}};
  EXPECT_TRUE(folded.judge(folded.filled_with(217)).mismatch);
  EXPECT_FALSE(folded.judge(folded.filled_with(217), allowed).mismatch);
  EXPECT_TRUE(folded.judge(folded.filled_with(222), allowed).mismatch);

  Judged data("inputs { %a = ones([1]) return %a } graph(%a) { %x = clone(%a) " + chain);
  EXPECT_TRUE(data.judge(data.filled_with(217), allowed).mismatch);
}

TEST(Verdicts, ALateScaleMovesASoftmaxByRoundingsAndNoMore) {
  expect_only_with(Relaxation::LateScales,
                   "inputs { %x = tensor([1000.0, 1003]) return %x } graph(%x) { %s = div(%x, 3.0) "
                   "%l = log_softmax(%s, 0) %e = select(%l, 0, 0) %r = clone(%e) return %r }",
                   -1.3133, -1.314);
}

TEST(Verdicts, ASubtractionOfNothingMayGiveEitherZeroAndNothingElse) {
  Judged judged("inputs { %x = tensor([-0.0]) return %x } graph(%x) { %r = sub(%x, 2, alpha=0) return %r }");
  EXPECT_FALSE(judged.judge(judged.filled_with(0.0), {{Relaxation::LooseFunctions}}).mismatch);
  EXPECT_TRUE(judged.judge(judged.filled_with(1e-30), {{Relaxation::LooseFunctions}}).mismatch);
}

TEST(Verdicts, TheProductsOfAMatmulMayBeRoundedButMayNotOverflow) {
  const auto dot_of = [](const std::string& a, const std::string& b) {
    return fmt::format(
        "graph() {{ %a = tensor({}, dtype=f16) %b = tensor({}, dtype=f16) %r = matmul(%a, %b) return %r }}", a, b);
  };
  expect_only_with(Relaxation::NarrowProducts, dot_of("[47, -1000]", "[47, 2]"), 208, 216);
  Judged large(dot_of("[300, -300]", "[300, 200]"));
  EXPECT_TRUE(large.judge(large.filled_with(HUGE_VAL), {{Relaxation::NarrowProducts}}).mismatch);
}

TEST(Verdicts, ABiasMayBeSummedWithTheProductsButNoFurther) {
  // The sum is 2^24 + 4. From the bias on, each 1 is rounded away.
  expect_only_with(Relaxation::FusedBiases,
                   "inputs { %x = ones([4]) %b = tensor(16777216.0) return %x, %b } "
                   "graph(%x, %b) { %p = matmul(%x, %x) %r = add(%p, %b) return %r }",
                   16777216, 16777200);
}

std::string applied(std::string_view statement, std::string_view elements, std::string_view dtype = "f32") {
  return fmt::format("inputs {{ %x = tensor({}, dtype={}) return %x }} graph(%x) {{ %r = {} return %r }}", elements,
                     dtype, statement);
}

TEST(Verdicts, APolynomialErrsByAFewLastPlacesAndOnlyInItsOwnFunctions) {
  constexpr double kLastPlace = 0x1p-22;
  expect_only_with(Relaxation::Polynomials, applied("exp(%x)", "[1.0]"), std::numbers::e + (6 * kLastPlace),
                   std::numbers::e + (12 * kLastPlace));
  Judged product(applied("mul(%x, 3)", "[1.0]"));
  EXPECT_TRUE(product.judge(product.filled_with(3 + kLastPlace), {{Relaxation::Polynomials}}).mismatch);
}

TEST(Verdicts, AnAbsoluteErrorIsOneOfTheFunctionsWholeRange) {
  expect_only_with(Relaxation::AbsoluteErrors, applied("sigmoid(%x)", "[-7.0]"), 0.0009115, 0.000913);
}

TEST(Verdicts, AnyDivisorMayBeInvertedButAFlooredQuotientStaysWhole) {
  const std::string operands = "graph() { %a = tensor([5.0]) %b = tensor([3.0]) ";
  expect_only_with(Relaxation::ReciprocalDivision, operands + "%r = div(%a, %b) return %r }", 1.6666667461395264,
                   1.6666669845581055);
  // 41 times the f32 nearest to its reciprocal is less than 1.
  Judged floored(applied("floor_divide(%x, %x)", "[41.0]"));
  const reference::Profile allowed{{Relaxation::ReciprocalDivision, Relaxation::FlushedSubnormals}};
  EXPECT_TRUE(floored.judge(floored.filled_with(0), allowed).mismatch);
}

TEST(Verdicts, ARegroupedSumLosesARoundingOfItsLargerTerm) {
  expect_only_with(Relaxation::Regrouping, applied("add(%x, 1000.0)", "[-999.0]"), 1.0001, 1.001);
}

TEST(Verdicts, OnlyASubnormalMayBeFlushed) {
  const reference::Profile allowed{{Relaxation::FlushedSubnormals}};
  const auto may_give_zero = [&](std::string_view elements, std::string_view dtype) {
    Judged judged(applied("neg(%x)", elements, dtype));
    EXPECT_TRUE(judged.judge(judged.filled_with(0)).mismatch);
    return !judged.judge(judged.filled_with(0), allowed).mismatch;
  };
  EXPECT_TRUE(may_give_zero("[-1e-40]", "f32"));
  EXPECT_FALSE(may_give_zero("[-1e-20]", "f32"));
  EXPECT_FALSE(may_give_zero("[-1e-40]", "f64"));
  EXPECT_FALSE(may_give_zero("[-1e-6]", "f16"));
}

TEST(Verdicts, WhatARelaxationLeavesOpenIsUnknownAndItsNeighboursAreStillHeld) {
  struct Row {
    Relaxation relaxation;
    std::string open;
    std::string neighbour;
  };
  using enum Relaxation;
  const std::vector<Row> rows = {
      {UnorderedNans, applied("amax(%x)", "[1.0, nan]"), applied("sum(%x)", "[1.0, nan]")},
      {UnspecifiedNans, applied("sqrt(%x)", "[-1.0]"), applied("reciprocal(%x)", "[0.0]")},
      {UnspecifiedOverflow, applied("add(%x, %x)", "[64]", "i8"), applied("add(%x, %x)", "[63]", "i8")},
      {NarrowIntegers, applied("add(%x, 1)", "[2147483647]", "i64"), applied("add(%x, 1)", "[2147483646]", "i64")},
      {Regrouping, applied("mul(%x, %x)", "[1e20]"), applied("mul(%x, 0.5)", "[1e38]")},
      {FlushedSubnormals, applied("argmax(%x)", "[0.0, 1e-40]"), applied("argmax(%x)", "[0.0, 1e-20]")},
  };
  for (const auto& [relaxation, open, neighbour] : rows) {
    SCOPED_TRACE(open);
    Judged left_open(open);
    EXPECT_TRUE(left_open.judge(left_open.filled_with(0)).mismatch);
    const Comparison relaxed = left_open.judge(left_open.filled_with(0), {{relaxation}});
    EXPECT_TRUE(!relaxed.mismatch && relaxed.unknown_because);
    Judged held(neighbour);
    EXPECT_TRUE(held.judge(held.filled_with(0), {{relaxation}}).mismatch);
  }
}

TEST(Verdicts, AProductThatUnderflowsMayBeFusedIntoItsSum) {
  // In steps of the least f64, the product is 1.5, which rounds to 2. Unrounded, it gives 2.5, which rounds to 2.
  Judged fused(
      "graph() { %a = tensor([5e-324, 1.5e-323], dtype=f64) %b = tensor([1.0, 0.5], dtype=f64) "
      "%r = matmul(%a, %b) return %r }");
  EXPECT_EQ(fused.mismatch(fused.filled_with(2 * 0x1p-1074)), "");
  EXPECT_EQ(fused.mismatch(fused.filled_with(3 * 0x1p-1074)), "");
  EXPECT_NE(fused.mismatch(fused.filled_with(8 * 0x1p-1074)), "");
}

}  // namespace
}  // namespace fuseproof::test
