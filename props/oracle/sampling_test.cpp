// Verdicts on programs whose intervals give out.

#include "props/matchers.h"
#include "props/oracle/judged.h"

namespace fuseproof::test {
namespace {

using reference::Comparison;

CallData defined_result(const std::string& text) { return reference::expected_result(program_of(text), 0).to_data(); }

/// Layers of attention and a feed-forward block. `mistake` may change %mixed3, in the middle one.
std::string transformer(std::string_view dtype, const std::string& mistake = "",
                        const std::string& ending = "return %h6") {
  std::string text = fmt::format("graph(%h0: {0}[4, 32], %w: {0}[18, 32, 32]) {{\n%ws = mul(%w, 0.1)\n", dtype);
  for (int layer = 0; layer < 6; ++layer) {
    text += fmt::format(R"(
      %n{0} = layer_norm(%h{0}, [32])
      %wk{0} = select(%ws, 0, {2}) %wu{0} = select(%ws, 0, {3}) %wd{0} = select(%ws, 0, {4})
      %k{0} = matmul(%n{0}, %wk{0}) %kt{0} = transpose(%k{0}, 0, 1) %s{0} = matmul(%n{0}, %kt{0})
      %scaled{0} = mul(%s{0}, 0.18) %p{0} = softmax(%scaled{0}, 1) %mixed{0} = matmul(%p{0}, %n{0}) {5}
      %u{0} = matmul(%mixed{0}, %wu{0}) %g{0} = gelu(%u{0}) %d{0} = matmul(%g{0}, %wd{0})
      %h{1} = add(%h{0}, %d{0}))",
                        layer, layer + 1, 3 * layer, (3 * layer) + 1, (3 * layer) + 2, layer == 3 ? mistake : "");
  }
  return text + "\n" + ending + "\n}";
}

TEST(Sampling, ADeepProgramPassesWithNearlyEverythingDecided) {
  for (const auto& [dtype, resolution] : {std::pair{"f64", 1e-11}, {"f32", 1e-3}, {"f16", 0.125}}) {
    const fuzz::Outcome outcome = check_text(transformer(dtype));
    EXPECT_EQ(outcome.verdict(), Verdict::Pass) << dtype;
    EXPECT_GT(outcome.samples, 0) << dtype;
    EXPECT_LT(outcome.total().fraction(), 0.05) << dtype;
    EXPECT_GT(outcome.resolution, 0) << dtype;
    EXPECT_LE(outcome.resolution, resolution) << dtype;
  }
}

TEST(Sampling, SeesOneZeroedColumnInAMiddleLayer) {
  Judged deep(transformer("f32"));
  const CallData wrong = defined_result(transformer("f32", "%column = select(%mixed3, 1, 5) zero_(%column)"));
  EXPECT_TRUE(contains(deep.mismatch(wrong), "its sampled bound, from 32 noisy runs, is"));
  EXPECT_EQ(deep.mismatch(wrong), Judged(transformer("f32")).mismatch(wrong)) << "The runs must be repeatable.";
}

TEST(Sampling, SeesNansAndZerosInEveryDtype) {
  for (const std::string_view dtype : {"f64", "f32", "f16", "bf16"}) {
    Judged deep(transformer(dtype));
    EXPECT_EQ(deep.mismatch(deep.right()), "") << dtype;
    EXPECT_NE(deep.mismatch(deep.filled_with(reference::kNan)), "") << dtype;
    EXPECT_NE(deep.mismatch(deep.filled_with(0)), "") << dtype;
  }
}

TEST(Sampling, AShortProgramKeepsItsIntervals) {
  Judged shallow("graph(%x: f32[4, 32]) { %y = softmax(%x, 1) return %y }");
  EXPECT_EQ(shallow.judge(shallow.right()).samples, 0);
  EXPECT_TRUE(contains(shallow.mismatch(shallow.filled_with(0.5)), "(its interval is"));
}

TEST(Sampling, AWideIntervalIsStillEnforced) {
  Judged sum("graph(%x: f32[4, 16384]) { %y = sum(%x, [1]) return %y }");
  EXPECT_TRUE(contains(sum.mismatch(sum.filled_with(reference::kNan)), "(its interval is"));
  Judged stepped("graph() { %x = tensor([2.0]) %p = pow(%x, 3) %r = floor(%p) return %r }");
  EXPECT_EQ(stepped.mismatch(stepped.filled_with(7)), "");
  EXPECT_NE(stepped.mismatch(stepped.filled_with(6)), "");
}

TEST(Sampling, AllowsForRoundingsThatAllGoOneWay) {
  constexpr int kTerms = 16384;
  float total = 0;
  for (int i = 0; i < kTerms; ++i) total += 0.1F;
  Judged sum(fmt::format("graph() {{ %x = full([{}], 0.1) %s = sum(%x) %r = sub(%s, 1638) return %r }}", kTerms));
  const Comparison serial = sum.judge(sum.filled_with(total - 1638));
  EXPECT_GT(serial.samples, 0);
  EXPECT_FALSE(serial.mismatch);
}

// The operand is about six spreads from the jump, so no noisy run crosses it. A target still might.
TEST(Sampling, AJumpThatEveryRunMissesStaysPossible) {
  const auto program = [](std::string_view nudge) {
    return fmt::format(R"(graph(%x: f32[16384], %y: f32[4]) {{
      %back = flip(%x, [0]) %opposite = neg(%back) %terms = cat([%x, %opposite]) %zero = sum(%terms)
      %near = add(%zero, {}) %step = floor(%near) %scaled = mul(%y, %step) %r = add(%scaled, %y) return %r }})",
                       nudge);
  };
  Judged near(program("0.45"));
  EXPECT_EQ(near.mismatch(defined_result(program("-0.01"))), "");
  EXPECT_NE(near.mismatch(defined_result(program("3.01"))), "");
}

TEST(Sampling, DecidesAConditionThatIntervalsCannot) {
  const std::string text =
      transformer("f32", "", "%top = amax(%h6) %c = gt(%top, 0.5) if %c { neg_(%h6) }\nreturn %h6");
  ASSERT_TRUE(reference::expected_result(program_of(text), 0).undecided_because);
  EXPECT_EQ(check_text(text).verdict(), Verdict::Pass);
  EXPECT_NE(Judged(text).mismatch(defined_result(transformer("f32"))), "");
}

TEST(Verdicts, AMostlyUndecidedTensorIsUnknownAndNamesWherePrecisionWasLost) {
  const std::string start =
      "graph(%y: f32[64]) { %x = full([2], 2.0) %p = pow(%x, 3)\n%c = ge(%p, 8)\n%f = mul(%c, 3.0)\n";
  EXPECT_EQ(check_text(start + "return %y, %f }").unknown_because,
            "output 1 (%f) is undecided in 2 of 2 elements; precision was lost at the ge on line 2");
  EXPECT_EQ(check_text(start + "print(%f) return %y }").unknown_because,
            "printed value 0 is undecided in 2 of 2 elements; precision was lost at the ge on line 2");
  EXPECT_EQ(check_text(start + "%part = slice(%y, 0, 0, 2) copy_(%part, %f) return }").unknown_because,
            "the storage of input %y is undecided in 2 of 2 written elements; precision was lost at the ge on line 2");
}

TEST(Verdicts, AHugeMaskDoesNotExcuseItsNeighbours) {
  EXPECT_EQ(check_text(R"(graph() { %x = full([3], 2.0) %p = pow(%x, 3) %f = floor(%p) %wide = sub(%f, 6)
                          %mask = tensor([-1e30]) %r = cat([%wide, %mask]) return %r })")
                .verdict(),
            Verdict::Unknown);
}

TEST(Verdicts, WrittenInputsAndPrintedValuesCount) {
  const fuzz::Outcome outcome =
      check_text("graph(%x: f32[5], %y: f32[7], %z: f32[11]) { neg_(%x) print(%y) %s = sum(%z) return %s }");
  EXPECT_EQ(outcome.total().elements, 5 + 7 + 1);
  EXPECT_EQ(outcome.unwritten_elements, 7 + 11);
  Judged in_place("graph(%x: f32[4, 16384]) { %s = sum(%x, [1], true) copy_(%x, %s) return }");
  EXPECT_TRUE(contains(in_place.mismatch(in_place.filled_with(0)), "the storage of input %x"));
}

TEST(Verdicts, AWrongGradientFails) {
  Judged judged(
      "inputs { %x = tensor([3.0]) %seed = tensor([0.5]) return %x, %seed } "
      "graph(%x, %seed) { %y = mul(%x, %x) %dx = grad([%y], [%x], [%seed]) return %dx }");
  EXPECT_EQ(judged.mismatch(judged.filled_with(3)), "");
  EXPECT_TRUE(contains(judged.mismatch(judged.filled_with(1.5)), "expected 3"));
  EXPECT_TRUE(contains(judged.mismatch(judged.filled_with(3.0001)), "expected 3"));
}

TEST(Verdicts, OneChangedBitOfAnInputThatIsOnlyReadIsWrong) {
  Judged reader("graph(%x: f32[5]) { %r = neg(%x) return %r }");
  CallData changed = reader.right();
  EXPECT_EQ(reader.mismatch(changed), "");
  changed.storages[changed.inputs[0].storage][16] ^= 1;
  EXPECT_TRUE(contains(reader.mismatch(changed), "the storage of input %x at [4]"));
}

TEST(Verdicts, AByteThatIsNoBoolLeavesTheCallUndecided) {
  EXPECT_TRUE(
      contains(check_text("graph() { %x = full([2], 7, dtype=u8) %b = view(%x, bool) %r = to(%b, f32) return %r }")
                   .unknown_because.value_or(""),
               "neither 0 nor 1"));
}

}  // namespace
}  // namespace fuseproof::test
