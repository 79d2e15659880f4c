// The proof of a capture, on traces that are written out here. Storages 0 and 1 are the arguments a and b.

#include <gtest/gtest.h>

#include "oracle/checker/traces/prove.h"
#include "oracle/import/capture.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

using checker::Hazard;
using checker::traces::Capture;
using checker::traces::Findings;
using checker::traces::Statement;
using checker::traces::Trace;
using checker::traces::View;

constexpr size_t kA = 0;
constexpr size_t kB = 1;

View all(size_t storage) { return {storage, 0, "float32", 4, {4}, {1}}; }
View half(size_t storage, int64_t which) { return {storage, 8 * which, "float32", 4, {2}, {1}}; }
View square(size_t storage, const Strides& strides) { return {storage, 0, "float32", 4, {2, 2}, strides}; }

Statement call(const std::string& name, std::vector<View> reads, const View& result) {
  return {Statement::Kind::Apply, name, name, {}, std::move(reads), {result}};
}
Statement copy(const View& to, const View& from) { return {Statement::Kind::Copy, "", "copy", {}, {from}, {to}}; }
Statement pass(size_t to, size_t from) { return {Statement::Kind::Pass, "", "", {}, {all(from)}, {all(to)}}; }

Trace exact(std::vector<Statement> statements) { return {"reinplacing", "", false, std::move(statements), {}}; }
Trace rewritten(std::vector<Statement> statements) { return {"patterns", "no-ops", true, std::move(statements), {}}; }

class Traces : public testing::Test {
 protected:
  Findings prove(Trace source, std::vector<Trace> stages, std::vector<checker::traces::Result> results = {}) {
    checker::traces::Run run{.name = "",
                             .gaps = {},
                             .storages = std::vector(8, checker::traces::Storage{16}),
                             .results = std::move(results),
                             .source = std::move(source),
                             .stages = std::move(stages),
                             .schedules = {}};
    run.storages[kA].input = "a";
    run.storages[kB].input = "b";
    capture_.runs = {std::move(run)};
    return checker::traces::prove(capture_, solver_);
  }

  static checker::traces::Result result(const View& source, const View& compiled, const std::string& name = "r") {
    return {name, true, source, compiled, "lowering"};
  }

  static checker::Witness witness_of(const Findings& findings) {
    const checker::traces::Objection* objection = findings.most_telling();
    if (objection == nullptr || !objection->witness) return {Hazard::Divergence, "there is no witness"};
    return *objection->witness;
  }

 private:
  Capture capture_;
  checker::Solver solver_;
};

TEST_F(Traces, AWriteInPlaceIsItsFunctionalForm) {
  const Trace source = exact({call("neg", {half(kA, 1)}, half(2, 0)), copy(half(kA, 1), half(2, 0))});
  const auto functional = [](int64_t written) {
    return exact({call("neg", {half(kA, 1)}, half(3, 1)), copy(all(4), all(kA)), copy(half(4, written), half(3, 1)),
                  copy(all(kA), all(4))});
  };
  EXPECT_EQ(prove(source, {functional(1)}).verdict(), Verdict::Pass);
  EXPECT_EQ(prove(source, {functional(0)}).verdict(), Verdict::Unknown);
}

TEST_F(Traces, ASwapWithoutItsCopyIsRefutedByItsFormAndBlamedOnTheStageThatNeedsCopies) {
  const Trace source = exact({copy(all(2), all(kA)), copy(all(kA), all(kB)), copy(all(kB), all(2))});
  const Trace by_value = rewritten({pass(3, kA), pass(4, kB), copy(all(kA), all(4)), copy(all(kB), all(3))});
  const Findings findings = prove(source, {by_value, exact({copy(all(kA), all(kB)), copy(all(kB), all(kA))})});
  EXPECT_EQ(findings.verdict("effects"), Verdict::Fail);
  EXPECT_EQ(witness_of(findings).pass, "no-ops");
  EXPECT_EQ(
      witness_of(findings).explanation,
      "element 0 of the storage of b at exit needs element 0 of a as it was passed, but gets element 0 of b as it "
      "was passed");
}

TEST_F(Traces, AStaleReadUnderAnOperatorIsUnsafeOnlyWithACounterexample) {
  Trace source = exact({call("neg", {all(kA)}, all(2)), copy(all(kA), all(2)), call("exp", {all(kA)}, all(3))});
  source.sensitive = {kA};
  const Trace stale =
      rewritten({call("exp", {all(kA)}, all(4)), call("neg", {all(kA)}, all(5)), copy(all(kA), all(5))});
  Findings findings = prove(source, {stale}, {result(all(3), all(4))});
  EXPECT_EQ(findings.verdict(), Verdict::Unknown);
  EXPECT_TRUE(findings.rewrites.empty());
  findings.confirm("on these data");
  EXPECT_EQ(findings.verdict(), Verdict::Fail);
  EXPECT_EQ(witness_of(findings).counterexample, "on these data");
}

TEST_F(Traces, ARewriteIsAssumedOnlyWhereItsStageMayRewriteAndNoSensitiveReadLiesUnderIt) {
  Trace source = exact({call("mm", {all(kA)}, all(2)), call("add", {all(2), all(kB)}, all(3))});
  const std::vector fused = {call("addmm", {all(kB), all(kA)}, all(4))};
  const Findings findings = prove(source, {rewritten(fused)}, {result(all(3), all(4))});
  EXPECT_EQ(findings.verdict(), Verdict::Pass);
  ASSERT_EQ(findings.rewrites.size(), 1);
  EXPECT_EQ(findings.rewrites.begin()->first.change, "add to addmm");

  EXPECT_EQ(prove(source, {exact(fused)}, {result(all(3), all(4))}).verdict(), Verdict::Unknown);
  source.sensitive = {kA};
  EXPECT_EQ(prove(source, {rewritten(fused)}, {result(all(3), all(4))}).verdict(), Verdict::Unknown);
}

TEST_F(Traces, ARewriteMayRemoveAnOperatorButNotTakeOneTermForAnother) {
  const Trace source =
      exact({call("sin", {all(kA)}, all(2)), call("cos", {all(kB)}, all(3)), call("exp", {all(2)}, all(4))});
  const auto reading = [&](size_t storage) {
    const Trace given = rewritten({call("cos", {all(kB)}, all(5)), call("exp", {all(storage)}, all(6))});
    return prove(source, {given}, {result(all(4), all(6))}).verdict();
  };
  EXPECT_EQ(reading(kA), Verdict::Pass);
  EXPECT_EQ(reading(kB), Verdict::Unknown);
  EXPECT_EQ(reading(5), Verdict::Unknown);
}

TEST_F(Traces, ALostWriteIsNoRewrite) {
  const Trace source = exact({call("neg", {all(kA)}, all(2)), copy(all(kA), all(2))});
  EXPECT_EQ(prove(source, {rewritten({})}).verdict(), Verdict::Unknown);
}

TEST_F(Traces, AResultThatNothingWritesIsNotProved) {
  const Trace source = exact({call("neg", {all(kA)}, all(2))});
  EXPECT_EQ(prove(source, {rewritten({})}, {result(all(2), all(3))}).verdict(), Verdict::Unknown);
}

TEST_F(Traces, ResultsMayHaveOtherStridesButNotOtherSharing) {
  const auto verdict = [&](const View& first, const View& second) {
    const std::vector results = {result(square(2, {2, 1}), first, "x"), result(square(2, {1, 2}), second, "y")};
    return prove(exact({}), {exact({})}, results).verdict("results");
  };
  EXPECT_EQ(verdict(square(3, {2, 1}), square(3, {1, 2})), Verdict::Pass);
  EXPECT_EQ(verdict(square(3, {1, 2}), square(3, {2, 1})), Verdict::Pass);
  EXPECT_EQ(verdict(square(3, {2, 1}), square(3, {2, 1})), Verdict::Fail);
  EXPECT_EQ(verdict(square(3, {2, 1}), square(4, {1, 2})), Verdict::Fail);
  EXPECT_EQ(verdict(square(kA, {2, 1}), square(kA, {1, 2})), Verdict::Fail);
}

TEST_F(Traces, ResultsThatLieApartMayShareAStorage) {
  const std::vector results = {result(half(2, 0), half(4, 0), "x"), result(half(3, 0), half(4, 1), "y")};
  EXPECT_EQ(prove(exact({}), {exact({})}, results).verdict(), Verdict::Pass);
}

TEST_F(Traces, AResultOfAnotherDtypeIsRefuted) {
  View integers = all(3);
  integers.dtype = "int32";
  EXPECT_EQ(witness_of(prove(exact({}), {exact({})}, {result(all(2), integers)})).explanation,
            "r is int32[4], and should be float32[4]");
}

TEST(Captures, OneWithoutARunProvesNothing) {
  checker::Solver solver;
  EXPECT_EQ(checker::traces::prove({}, solver).verdict(), Verdict::Unknown);
}

TEST(Captures, OneThatIsMalformedIsRefused) {
  const auto error_with = [](const std::string& statement, const std::string& stages) {
    const std::string trace = R"({"pass":"","pass_if_shared":"","may_rewrite":false,"sensitive":[],"statements":[)";
    return error_of(ErrorKind::BadInput, [&] {
      read_capture(
          R"({"format":"fuseproof-capture","title":"","lines":[],"assumed":[],"gaps":[],"counterexample":"",)"
          R"("runs":[{"name":"","gaps":[],"is_final":true,"storages":[[8,"a",""]],"results":[],"schedules":[],)"
          R"("lowerings":[],"source":)" +
          trace + statement + R"(]},"stages":[)" + (stages.empty() ? "" : trace + "]}") + "]}]}");
    });
  };
  EXPECT_EQ(error_with(R"(["apply","f","f",[],[],[[0,0,"float32",4,[2],[1]]]])", "one"), "");
  EXPECT_NE(error_with(R"(["apply","f","f",[],[],[[0,4,"float32",4,[2],[1]]]])", "one"), "");
  EXPECT_NE(error_with(R"(["apply","f","f",[],[],[[1,0,"float32",4,[2],[1]]]])", "one"), "");
  EXPECT_NE(error_with(R"(["apply","f","f",[0],[],[]])", "one"), "");
  EXPECT_NE(error_with(R"(["copy","","",[],[],[]])", "one"), "");
  EXPECT_NE(error_with("", ""), "");
}

}  // namespace
}  // namespace fuseproof::test
