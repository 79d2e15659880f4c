#include "props/property.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <charconv>

#include "fuzz/reduce/reduce.h"

namespace fuseproof::test {
namespace {

constexpr double kUsualCases = 1000;
constexpr fuzz::Seconds kReduceTime{60};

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

/// Why the property does not hold, if it does not. An error that it did not expect counts too.
std::optional<fuzz::Alarm> objection_of(const std::function<void()>& property) {
  try {
    property();
    return std::nullopt;
  } catch (const Falsified& failure) {
    return fuzz::Alarm{fuzz::Oracle::Checker, failure.why};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Unsupported) throw Discarded{};
    return fuzz::Alarm{fuzz::Oracle::Compiler, error.what()};
  } catch (const std::exception& error) {
    return fuzz::Alarm{fuzz::Oracle::Crash, error.what()};
  }
}

fuzz::Judgement judge(const std::function<void(const Subject&)>& property, const std::string& text,
                      const Options& options, uint64_t seed) {
  try {
    const Program program = fuzz::read_program(text);
    const std::vector<reference::Call> expected = fuzz::expected_results(program);
    for (const reference::Call& call : expected) assume(!call.undecided_because && !call.broken_declaration);
    const std::optional<fuzz::Alarm> alarm = objection_of([&] { property({program, options, expected, seed}); });
    return alarm ? fuzz::Judgement{fuzz::Result::Fail, {*alarm}} : fuzz::Judgement{};
  } catch (const Error&) {
    return {fuzz::Result::Error};
  } catch (const Discarded&) {
    return {fuzz::Result::Unknown};
  }
}

}  // namespace

bool for_all_seeds(const std::function<void(uint64_t)>& property, double share) {
  const auto holds_for = [&](uint64_t seed) {
    const std::optional<fuzz::Alarm> alarm = objection_of([&] { property(seed); });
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
  return result.is<rc::detail::SuccessResult>() && params.maxSuccess >= kUsualCases * share - 1;
}

bool for_all_programs(const std::function<void(const Subject&)>& property, Sampling sampling) {
  const auto of_seed = [&](uint64_t seed) {
    fuzz::Choices choices(seed);
    const fuzz::Case drawn = fuzz::generate(choices, choices.between(1, sampling.most_statements));
    const fuzz::Setup setup = fuzz::with_flags({drawn.options}, extra_flags());
    const std::optional<fuzz::Alarm> alarm =
        objection_of([&] { property({drawn.program, setup.options, drawn.expected, seed}); });
    if (!alarm) return;

    const fuzz::Judge still_fails = [&](const std::string& text, const fuzz::Setup& under) {
      return judge(property, text, under.options, seed);
    };
    const fuzz::Failure failure = fuzz::reduce(drawn.text, setup, {*alarm}, still_fails, kReduceTime).failure;
    falsified("{}\n\n{}{}", failure.alarms[0].message, failure.text,
              failure.guilty_pass.empty() ? "" : "# guilty pass: " + failure.guilty_pass);
  };
  return for_all_seeds(of_seed, sampling.share);
}

}  // namespace fuseproof::test
