#include <gtest/gtest.h>

#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/verifier.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

TEST(CustomOps, AnUnusedPureCallDisappearsAndAConservativeOneStays) {
  const auto declared = [](const std::string& kind) {
    return "op t::f(Tensor %x) -> Tensor " + kind +
           " { %r = exp(%x) return %r } graph(%x: f32[4]) { %unused = t::f(%x) return }";
  };
  EXPECT_FALSE(contains(graph_after_passes(declared("alias=pure")), "t::f"));
  EXPECT_EQ(checked_statistics(declared("alias=pure")).kernels, 0);
  EXPECT_TRUE(contains(graph_after_passes(declared("")), "t::f"));
  EXPECT_EQ(checked_statistics(declared("")).kernels, 1);
}

TEST(CustomOps, ABodyThatBreaksItsDeclarationFailsTheCheck) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"(Tensor %x, Tensor %y) -> () alias=pure { neg_(%y) return }",
       "t::f is declared alias=pure, so it does not write %y, but neg_ on line 1 does"},
      {"(Tensor(a!) %x, Tensor %y) -> () alias=schema { %v = slice(%y, 0, 1) zero_(%v) return }",
       "so it does not write %y"},
      {"(Tensor %x, Tensor %y) -> Tensor alias=pure { %v = reshape(%x, [2, 2]) return %v }",
       "so result 0 is fresh, but it shares storage with %x"},
      {"(Tensor(a) %x, Tensor(b) %y) -> Tensor(a) alias=schema { return %y }",
       "aliases only what it is marked with, but it shares storage with %y"},
      {"(Tensor %x, Tensor %y) -> (Tensor, Tensor) alias=pure { %n = neg(%x) return %n, %n }",
       "it shares storage with result 1"},
      {"(Tensor %x, Tensor %y) -> () alias=inputs { print(%x) return }", "so it has no side effect, but line 1 prints"},
      {"(Tensor %x, Tensor %y) -> () alias=pure { %n = neg(%x) for %i in 2 with (%p = %n) { neg_(%p) yield %y } return "
       "}",
       "so it does not write %y"},
  };
  for (const auto& [rest, claim] : cases) {
    const fuzz::Outcome outcome = check_text("op t::f" + rest + " graph(%x: f32[4]) { t::f(%x, %x) return }");
    ASSERT_EQ(outcome.verdict(), Verdict::Fail) << rest;
    EXPECT_EQ(outcome.alarms[0].oracle, fuzz::Oracle::Declaration);
    EXPECT_TRUE(contains(outcome.alarms[0].message, claim));
  }
}

TEST(CustomOps, BadDefinitionsAndCallsNameTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"op aten::f() -> () { return }", "1:4: the namespace 'aten' is reserved"},
      {"op prim::f() -> () { return }", "the namespace 'prim' is reserved"},
      {"op onnx::f() -> () { return }", "the namespace 'onnx' is reserved"},
      {"op f() -> () { return }", "has one namespace"},
      {"op t::f(double %k) -> () { return }", "expected Tensor, float, int or bool"},
      {"op t::f() -> () alias=none { return }", "expected conservative, inputs, schema or pure"},
      {"op t::f(Tensor %x) -> Tensor { return }", "t::f is declared with 1 results, but returns 0"},
      {"op t::f(Tensor %x) -> () { t::f(%x) return }", "unknown operator 't::f'; define it with 'op', before"},
      {"op t::f(Tensor %x) -> () { return } op t::f() -> () { return }", "already defined"},
      {"op t::f(Tensor %x, int %n) -> () { return }", "2:21: t::f needs the argument 'n'"},
      {"op t::f(Tensor %x) -> () { select(%x, 0, 9) return }",
       "2:21: t::f: on line 1, select: index 9 is out of range"},
  };
  for (const auto& [definition, message] : cases) {
    const std::string text = definition + "\ngraph(%x: f32[4]) { t::f(%x) return }";
    EXPECT_TRUE(contains(error_of(ErrorKind::BadInput, [&] { program_of(text); }), message));
  }
}

TEST(CustomOps, NumbersReachTheBodyThroughOtherOperators) {
  const std::string text = R"(
    graph(%x: i32[4, 2]) { %r = t::outer(%x, keep=true, n=3) return %r }
    op t::inner(Tensor %x, int %n, float %k) -> Tensor alias=pure { %s = slice(%x, 0, 0, %n) %r = mul(%s, %k) return %r }
    op t::outer(Tensor %x, int %n, bool %keep) -> Tensor { %t = t::inner(%x, %n, 2) %r = sum(%t, [1], %keep) return %r })";
  EXPECT_EQ(check_text(text).verdict(), Verdict::Pass);
  EXPECT_EQ(to_string(reference::expected_results(program_of(text))[0].outputs[0].type), "f32[3, 1]");
}

TEST(CustomOps, OneThatIsRegisteredFromCppIsCalledAndPrintedWithTheProgram) {
  CustomOps registered;
  register_operators(registered, "op t::halve(Tensor(a!) %x) -> () alias=schema { mul_(%x, 0.5) return }");
  EXPECT_TRUE(contains(error_of(ErrorKind::BadInput,
                                [&] { register_operators(registered, "op t::g() -> () {} op aten::g() -> () {}"); }),
                       "reserved"));
  EXPECT_EQ(registered.size(), 1);
  const Program program = parse_program("graph(%x: f32[4]) { t::halve(%x) return }", registered);
  verify_program(program);
  EXPECT_EQ(checked_statistics(print_program(program)).dram_bytes, 32);
}

}  // namespace
}  // namespace fuseproof::test
