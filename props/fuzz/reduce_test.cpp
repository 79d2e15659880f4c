#include "fuzz/reduce/reduce.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "fuzz/campaign/campaign.h"
#include "props/matchers.h"
#include "props/support.h"

namespace fuseproof::test {
namespace {

fuzz::Reduction reduced(const std::string& text, const std::string& flags, fuzz::Seconds time = fuzz::Seconds(600)) {
  fuzz::Sandbox sandbox({});
  const fuzz::Judge judge = [&](const std::string& program, const fuzz::Setup& setup) {
    return sandbox.judge(program, setup);
  };
  const fuzz::Setup setup = fuzz::with_flags({}, flags);
  return fuzz::reduce(text, setup, judge(text, setup).alarms, judge, time);
}

constexpr auto kBuriedSwap = R"(
  op t::scale(Tensor(a!) %x, float %k) -> () alias=schema { mul_(%x, %k) return }
  inputs { %x = randn([64, 48], dtype=f16) %y = randn([48, 64], dtype=f16) %t = transpose(%y, 0, 1) return %x, %t }
  inputs { %x = ones([64, 48], dtype=f16) %y = zeros([64, 48], dtype=f16) return %x, %y }
  graph(%first, %second) {
    %total = sum(%second)
    %big = gt(%total, -1000)
    %z = for %i in 3 with (%acc = %total) { %next = add(%acc, 1) yield %next }
    if %big { %old = clone(%first) copy_(%first, %second) copy_(%second, %old) } else { t::scale(%first, 0.5) }
    %s = softmax(%first, 1)
    return %s, %z
  })";

TEST(Reduce, RemovesCallsBlocksOutputsShapesDtypesAndOptions) {
  const fuzz::Failure failure = reduced(kBuriedSwap, "--fault F01 --keep-f32 --max-threads 64").failure;
  EXPECT_EQ(failure.text, R"(graph(%first: f32[], %second: f32[]) {
  %old = clone(%first)
  zero_(%first)
  copy_(%second, %old)
  return
}
)");
  EXPECT_EQ(failure.cause, "checker: wrong rewrite, in copies");
  EXPECT_EQ(failure.cures, std::vector<std::string>{"copies"});
}

TEST(Reduce, KeepsTheSharingOfInputsThatCausesTheFailure) {
  const fuzz::Failure failure = reduced(R"(
    inputs { %p = randn([100]) %q = randn([100], seed=1) %r = randn([7]) return %p, %q, %r }
    inputs { %all = randn([101]) %p = slice(%all, 0, 1) %q = slice(%all, 0, 0, 100) %r = randn([7]) return %p, %q, %r }
    graph(%p, %q, %r) { %e = exp(%r) neg_(%p) %s = add(%q, 1) return %s, %e })",
                                        "--fault F18")
                                    .failure;
  const Program program = program_of(failure.text);
  ASSERT_EQ(program.calls.size(), 2) << failure.text;
  EXPECT_NE(reference::signature_of(program, 0), reference::signature_of(program, 1));
  EXPECT_EQ(program.graph.body.params.size(), 1) << failure.text;
}

TEST(Reduce, KeepsAnOptionThatTheFailureNeeds) {
  const fuzz::Failure failure =
      reduced("graph(%x: f32[8]) { %a = exp(%x) %b = sin(%a) %c = cos(%b) %d = add(%c, %a) return %d }",
              "--fault early-free --disable fuse --keep-f32")
          .failure;
  EXPECT_TRUE(failure.text.starts_with("# fuseproof options: --disable fuse\n")) << failure.text;
  EXPECT_EQ(failure.guilty_pass, "in-place");
}

TEST(Reduce, SaysWhenItsTimeWasUp) {
  const fuzz::Reduction reduction = reduced(kBuriedSwap, "--fault F01", fuzz::Seconds(0));
  EXPECT_TRUE(reduction.ran_out_of_time);
  EXPECT_EQ(reduction.failure.operators, 11);
}

TEST(Reduce, EveryFaultGivesASmallCaseThatFailsOnlyWithTheFault) {
  std::vector<int64_t> sizes;
  for (const Named<Fault>& fault : kFaults) {
    fuzz::CampaignSettings settings;
    settings.cases = 5000;
    settings.max_findings = 1;
    settings.setup.options.fault = fault.value;
    const fuzz::Summary summary = fuzz::run_campaign(settings);
    ASSERT_EQ(summary.findings.size(), 1) << fault.name;
    const fuzz::Failure& failure = summary.findings[0].failure;
    sizes.push_back(failure.operators);
    Options options = fuzz::read_directives(failure.text).flags.applied_to({}).options;
    EXPECT_EQ(check_text(failure.text, options).verdict(), Verdict::Pass) << failure.text;
    options.fault = fault.value;
    EXPECT_EQ(check_text(failure.text, options).verdict(), Verdict::Fail) << failure.text;
  }
  std::ranges::sort(sizes);
  EXPECT_LE(sizes[sizes.size() / 2], 4);
  EXPECT_LE(sizes.back(), 10);
}

}  // namespace
}  // namespace fuseproof::test
