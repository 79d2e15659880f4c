#include "props/property.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <charconv>

namespace fuseproof::test {
namespace {

constexpr double kUsualCases = 1000;

template <class Number>
std::optional<Number> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  const std::string_view digits = text;
  Number number{};
  if (std::from_chars(digits.begin(), digits.end(), number).ptr != digits.end())
    bad_input({}, "{} must be a number, not '{}'", variable, digits);
  return number;
}

std::string extra_flags() {
  const char* flags = std::getenv("FUSEPROOF_FLAGS");
  return to_flags(fuzz::with_flags({}, flags != nullptr ? flags : "")).erase(0, 1);
}

std::string command_that_repeats(uint64_t seed) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  return fmt::format("{}FUSEPROOF_CASE={} {} --gtest_filter={}.{}",
                     extra_flags().empty() ? "" : fmt::format("FUSEPROOF_FLAGS='{}' ", extra_flags()), seed,
                     fuzz::shell_quoted(std::filesystem::read_symlink("/proc/self/exe")), test.test_suite_name(),
                     test.name());
}

}  // namespace

bool for_all_seeds(const std::function<void(uint64_t)>& property, double share) {
  const auto holds_for = [&](uint64_t seed) {
    const std::optional<fuzz::Alarm> alarm = fuzz::objection_of([&] { property(seed); });
    if (alarm) ADD_FAILURE() << alarm->message << "\n\nTo repeat it:\n" << command_that_repeats(seed) << "\n";
    return !alarm;
  };
  if (const auto seed = number_in<uint64_t>("FUSEPROOF_CASE")) {
    try {
      holds_for(*seed);
    } catch (const Discarded&) {
      ADD_FAILURE() << "The property does not apply to the case " << *seed << ".";
    }
    return false;
  }

  rc::detail::TestParams params;
  params.seed = number_in<uint64_t>("FUSEPROOF_SEED").value_or(1);
  params.maxSuccess =
      static_cast<int>(std::clamp(kUsualCases * share * number_in<double>("FUSEPROOF_DEPTH").value_or(1), 1.0, 1e7));
  params.maxDiscardRatio = 100;
  params.disableShrinking = true;
  const auto one_case = [&] {
    try {
      return holds_for(*rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()));
    } catch (const Discarded&) {
      RC_DISCARD();
    }
  };
  const rc::detail::TestResult result = rc::detail::checkTestable(one_case, rc::detail::TestMetadata{}, params);
  EXPECT_FALSE(result.is<rc::detail::GaveUpResult>()) << "Nearly every case was discarded.";
  return result.is<rc::detail::SuccessResult>() && params.maxSuccess >= (kUsualCases * share) - 1;
}

bool for_all_programs(const std::function<void(const Subject&)>& property, Sampling sampling) {
  const auto of_seed = [&](uint64_t seed) {
    fuzz::Choices choices(seed);
    const fuzz::Case drawn = fuzz::generate(choices, {choices.between(1, sampling.most_statements)});
    const fuzz::Setup setup = fuzz::with_flags({drawn.options}, extra_flags());
    if (const std::optional<fuzz::Failure> failure = find_counterexample(property, drawn, setup, seed)) {
      falsified("{}\n\n{}{}", failure->alarms[0].message, failure->text,
                failure->guilty_pass.empty() ? "" : "# guilty pass: " + failure->guilty_pass);
    }
  };
  return for_all_seeds(of_seed, sampling.share);
}

}  // namespace fuseproof::test
