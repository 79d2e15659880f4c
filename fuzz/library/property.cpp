#include "fuzz/library/property.h"

namespace fuseproof::fuzz {
namespace {

constexpr Seconds kReduceTime{60};

Judgement judge(const Property& property, const std::string& text, const Options& options, uint64_t seed) {
  try {
    const Program program = read_program(text);
    const std::vector<reference::Call> expected = reference::expected_results(program);
    for (const reference::Call& call : expected) assume(!call.undecided_because && !call.broken_declaration);
    const std::optional<Alarm> alarm = objection_of([&] { property({program, options, expected, seed}); });
    return alarm ? Judgement{Verdict::Fail, {*alarm}} : Judgement{};
  } catch (const Error&) {
    return {Verdict::Error};
  } catch (const Discarded&) {
    return {Verdict::Unknown};
  }
}

}  // namespace

std::optional<Alarm> objection_of(const std::function<void()>& check) {
  try {
    check();
    return std::nullopt;
  } catch (const Falsified& failure) {
    return Alarm{Oracle::Checker, failure.why};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Unsupported) throw Discarded{};
    return Alarm{Oracle::Compiler, error.what()};
  } catch (const std::exception& error) {
    return Alarm{Oracle::Crash, error.what()};
  }
}

std::optional<Failure> find_counterexample(const Property& property, const Case& drawn, const Setup& setup,
                                           uint64_t seed) {
  const std::optional<Alarm> alarm =
      objection_of([&] { property({drawn.program, setup.options, drawn.expected, seed}); });
  if (!alarm) return std::nullopt;
  const Judge still_fails = [&](const std::string& text, const Setup& under) {
    return judge(property, text, under.options, seed);
  };
  return reduce(drawn.text, setup, {*alarm}, still_fails, kReduceTime).failure;
}

}  // namespace fuseproof::fuzz
