#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using reference::Element;

reference::Call result_of(const std::string& statements) {
  return reference::expected_results(program_of("graph() { " + statements + " return %r }")).front();
}

Element first_element(const std::string& statements) { return result_of(statements).storages[0].elements[0]; }

/// Compares the reference with its own result, after the first output element is replaced by `actual`.
reference::Comparison compare_with(const std::string& statements, double actual) {
  const reference::Call expected = result_of(statements);
  CallData data = expected.to_data();
  reference::store(data.storages[0].data(), expected.outputs[0].type.dtype, {.real = actual});
  return reference::compare(program_of("graph() { " + statements + " return %r }").graph, expected, data);
}

TEST(Scalars, EveryHalfSurvivesAndEveryMidpointGoesToEven) {
  for (DType dtype : {DType::F16, DType::BF16}) {
    const auto decode = [&](uint16_t bits) {
      return reference::load(reinterpret_cast<const uint8_t*>(&bits), dtype).real;
    };
    for (uint16_t bits = 0; std::isfinite(decode(bits + 1)); ++bits) {
      uint16_t stored = 0;
      reference::store(reinterpret_cast<uint8_t*>(&stored), dtype, {.real = -decode(bits)});
      ASSERT_EQ(stored, bits | 0x8000);
      const double middle = (decode(bits) + decode(bits + 1)) / 2;
      ASSERT_EQ(reference::round_to(dtype, middle), decode(bits + (bits % 2)));
      ASSERT_EQ(reference::round_to(dtype, std::nextafter(middle, 0)), decode(bits));
    }
  }
  EXPECT_EQ(reference::round_to(DType::F16, 65519.9), 65504);
  EXPECT_EQ(reference::round_to(DType::F16, 65520), reference::kInfinity);
}

TEST(Random, TheDataOfTypedParametersNeverChange) {
  const reference::Call call = reference::make_arguments(program_of("graph(%x: f64[2], %n: i32[2]) { return %x }"), 0);
  EXPECT_EQ(call.storages[0].elements[0].real, 1.4243480905156516);
  EXPECT_EQ(call.storages[1].elements[1].integer, -8);
}

TEST(Bounds, ASumOfSmallIntegersIsExactHoweverLong) {
  const std::string sum = "%x = full([5001], 3, dtype=f16) %r = sum(%x, dtype=f32)";
  EXPECT_TRUE(first_element(sum).is_point());
  EXPECT_FALSE(compare_with(sum, 15003).mismatch);
  EXPECT_TRUE(
      contains(compare_with(sum, 15004).mismatch.value_or(""), "output 0 (%r) at [] is 15004.0, expected 15003.0"));
}

TEST(Bounds, FrexpIsExactWithinABinadeAndUndecidedAcrossTwo) {
  EXPECT_EQ(first_element("%x = tensor([-12.0]) %r, %e = frexp(%x)").real, -0.75);
  EXPECT_EQ(first_element("%x = tensor([-12.0]) %m, %r = frexp(%x)").integer, 4);
  const Element inside = first_element("%x = tensor([1.0]) %y = exp(%x) %r, %e = frexp(%y)");
  EXPECT_LT(inside.low, inside.high);
  EXPECT_NEAR(inside.high, 0.67957, 1e-5);
  EXPECT_FALSE(first_element("%x = tensor([1.0]) %y = exp(%x) %m, %r = frexp(%y)").is_undecided());
  EXPECT_TRUE(first_element("%x = tensor([0.6931472]) %y = exp(%x) %m, %r = frexp(%y)").is_undecided());
  EXPECT_TRUE(first_element("%x = tensor([0.6931472]) %y = exp(%x) %r, %e = frexp(%y)").is_undecided());
}

TEST(Bounds, ASumMayRunInAnyOrder) {
  const Element total = first_element("%x = tensor([1e8, 1.0, -1e8]) %r = sum(%x)");
  EXPECT_EQ(total.real, 1);
  EXPECT_LE(total.low, 0);
  EXPECT_GE(total.high, 1);
}

TEST(Bounds, AnF16IntermediateMayRoundOrNotButACastMust) {
  const std::string start = "%x = tensor([2048], dtype=f16) ";
  const Element kept = first_element(start + "%a = add(%x, 1) %r = sub(%a, 2048)");
  EXPECT_EQ(std::pair(kept.low, kept.high), std::pair(0.0, 1.0));
  const Element cast = first_element(start + "%w = to(%x, f32) %a = add(%w, 1) %h = to(%a, f16) %r = sub(%h, 2048)");
  EXPECT_EQ(std::pair(cast.low, cast.high), std::pair(0.0, 0.0));
}

TEST(Bounds, AMultiplyAndAddMayFuse) {
  const Element rest = first_element("%x = tensor([4097.0]) %p = mul(%x, %x) %r = sub(%p, 16785408)");
  EXPECT_EQ(std::pair(rest.low, rest.high), std::pair(0.0, 1.0));
}

TEST(Bounds, AMathFunctionHasAFewUlpsAndNoMore) {
  const std::string exponential = "%x = tensor([1.0]) %r = exp(%x)";
  const double ulp = std::ldexp(1.0, -22);
  EXPECT_FALSE(compare_with(exponential, first_element(exponential).real + (2 * ulp)).mismatch);
  EXPECT_TRUE(compare_with(exponential, first_element(exponential).real + (4 * ulp)).mismatch);
}

TEST(Bounds, NegativeZeroAndNanAreCompared) {
  EXPECT_TRUE(compare_with("%x = tensor([-0.0]) %r = add(%x, 0)", -0.0).mismatch);
  EXPECT_TRUE(compare_with("%x = tensor([-1.0]) %r = sqrt(%x)", 1).mismatch);
  EXPECT_TRUE(compare_with("%x = tensor([1.0]) %r = sqrt(%x)", reference::kNan).mismatch);
}

TEST(Bounds, AnElementOnADiscontinuityMayFallToEitherSide) {
  const reference::Comparison straddling = compare_with("%x = tensor([2.0, 2.5]) %p = pow(%x, 3) %r = floor(%p)", 7);
  EXPECT_FALSE(straddling.mismatch);
  EXPECT_GT(straddling.resolution, 0.05);
}

TEST(Bounds, AnUndecidedConditionMakesTheCheckUnknown) {
  const fuzz::Outcome outcome =
      check_text("graph(%y: f32[2]) { %x = tensor([2.0]) %p = pow(%x, 3)\n %c = ge(%p, 8) if %c { neg_(%y) } return }");
  EXPECT_EQ(outcome.verdict(), Verdict::Unknown);
  EXPECT_EQ(outcome.unknown_because, "the condition on line 2 depends on rounding");
}

TEST(Bounds, TheBytesOfAFloatAreDecidedOnlyWhereItHasOneValue) {
  EXPECT_EQ(first_element("%x = tensor([1.0]) %b = view(%x, i32) %r = clone(%b)").integer, 0x3F800000);
  EXPECT_TRUE(first_element("%x = tensor([1.0]) %e = exp(%x) %b = view(%e, i32) %r = clone(%b)").is_undecided());
  const Element kept = first_element("%x = ones([1]) %b = view(%x, i32) fill_(%b, -3) %r = clone(%b)");
  EXPECT_TRUE(kept.integer == -3 && !kept.is_undecided()) << "these are the bits of a NaN";
}

TEST(Compare, SeesAWrongOrMissingPrint) {
  const Program program = program_of("graph(%x: i32[2]) { print(%x) print(%x) return }");
  const reference::Call expected = reference::expected_results(program).front();
  CallData data = expected.to_data();
  data.printed[1].storage[4] ^= 1;
  EXPECT_TRUE(
      contains(reference::compare(program.graph, expected, data).mismatch.value_or(""), "printed value 1 at [1]"));
  data.printed.pop_back();
  EXPECT_TRUE(contains(reference::compare(program.graph, expected, data).mismatch.value_or(""),
                       "1 values are printed, expected 2"));
}

TEST(Compare, SeesLostSharingAndAChangedInput) {
  const Program program = program_of("graph(%x: f32[4]) { %v = slice(%x, 0, 2) return %v }");
  const reference::Call expected = reference::expected_results(program).front();
  CallData copied = expected.to_data();
  copied.storages.push_back(copied.storages[0]);
  copied.outputs[0].storage = 1;
  EXPECT_TRUE(contains(reference::compare(program.graph, expected, copied).mismatch.value_or(""),
                       "does not share storage with input %x, but should"));
  CallData changed = expected.to_data();
  changed.storages[0][0] ^= 1;
  EXPECT_TRUE(contains(reference::compare(program.graph, expected, changed).mismatch.value_or(""),
                       "the storage of input %x at [0]"));
}

TEST(Reference, ReportsTheErrorsOfTheLanguageAtTheirStatement) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"%x = arange(3)\n%r = remainder(%x, %x)", "2:6: integer division by zero"},
      {"%x = tensor([300.0])\n%r = to(%x, u8)", "2:6: 300 does not fit in u8"},
      {"%x = ones([1]) %e = expand(%x, [2])\n%r = neg_(%e)", "2:6: neg_: the destination overlaps itself"},
      {"%x = ones([2, 2]) %t = transpose(%x, 0, 1)\n%r = add_(%x, %t)", "2:6: add_: %t overlaps the destination"},
      {"%x = ones([2]) %i = tensor([0, 0]) %v = arange(2.0)\n%r = index_put(%x, [%i], %v)",
       "2:6: index_put: duplicate indices store different values"},
      {"%x = ones([2]) %i = tensor([-1])\n%r = index_select(%x, 0, %i)",
       "2:6: index_select: index -1 is out of range for an axis of size 2"},
      {"%x = ones([2]) %i = arange(2)\n%r = index_add_(%x, 0, %i, %x)", "2:6: index_add_: %x overlaps the destination"},
      {"%x = ones([2]) %b = view(%x, i32)\n%r = copy_(%x, %b)", "2:6: copy_: %b overlaps the destination"},
      {"%x = ones([5], u8) %s = slice(%x, 0, 1)\n%r = view(%s, i32)",
       "2:6: view: the storage offset is not a whole number of i32 elements"},
      {"%x = ones([4])\n%r = as_strided(%x, [3], [2])", "2:6: the view reaches element 4 of a storage that has 4"},
      {"%r = ones([1]) %p = tensor(false) %e = expand(%r, [2])\nif %p { neg_(%e) }",
       "2:9: neg_: the destination overlaps itself"},
  };
  for (const auto& [statements, message] : cases)
    EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&text = statements] { result_of(text); }), message));
}

}  // namespace
}  // namespace fuseproof::test
