#include "fuzz/outside/plan_fit.h"

#include <gtest/gtest.h>

#include "props/support.h"

namespace fuseproof::test {
namespace {

std::optional<std::string> misfit_to(const fuzz::Case& drawn, const plan::Plan& plan) {
  return fuzz::misfit_of(plan, reference::make_arguments(drawn.program, 0).to_data(), drawn.expected[0]);
}

TEST(PlanFit, APlanFitsItsOwnCallAndSeldomAnother) {
  constexpr int kCases = 500;
  int strangers_taken = 0;
  fuzz::Case previous = case_of(kCases);
  for (uint64_t seed = 0; seed < kCases; ++seed) {
    fuzz::Case drawn = case_of(seed);
    plan::Plan plan = plan_of(drawn);
    ASSERT_EQ(misfit_to(drawn, plan), std::nullopt) << drawn.text;
    plan.arguments.clear();
    ASSERT_EQ(misfit_to(drawn, plan), std::nullopt) << drawn.text;
    strangers_taken += misfit_to(previous, plan) ? 0 : 1;
    previous = std::move(drawn);
  }
  EXPECT_LT(strangers_taken, kCases / 100);
}

}  // namespace
}  // namespace fuseproof::test
