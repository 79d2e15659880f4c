#include "fuzz/harness/sandbox.h"

#include "fuzz/campaign/records.h"

namespace fuseproof::fuzz {
namespace {

std::string request_of(const std::string& text, const Setup& setup) { return to_flags(setup) + '\0' + text; }

Judgement judge_request(Harness& harness, const std::string& request) {
  const size_t flags_end = request.find('\0');
  const std::string_view text = std::string_view(request).substr(flags_end + 1);
  Setup setup = with_flags({}, request.substr(0, flags_end));
  Program program;
  std::vector<reference::Call> expected;
  try {
    program = read_program(text);
    if (setup.is_outside()) setup.batch = read_directives(text).batch;
    expected = reference::expected_results(program);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
    return {error.kind() == ErrorKind::BadInput ? Result::Error : Result::Unknown, {}, error.what(), error.loc()};
  }
  Outcome outcome = harness.check(program, expected, setup);
  if (!outcome.alarms.empty()) return {Result::Fail, std::move(outcome.alarms), {}, {}, std::move(outcome.script)};
  return {.result = outcome.unknown_because ? Result::Unknown : Result::Pass,
          .reason = outcome.unknown_because.value_or(""),
          .elements = outcome.total().elements};
}

Judgement judgement_of(const Worker::Reply& reply) {
  if (const auto* death = std::get_if<Death>(&reply)) return {Result::Fail, {alarm_of(*death)}};
  return decode_judgement(std::get<std::string>(reply));
}

}  // namespace

Sandbox::Sandbox(Limits limits, const std::filesystem::path& cache_folder)
    : limits_(limits),
      worker_([harness = std::make_shared<Harness>(cache_folder, limits)](
                  const std::string& request) { return encode(judge_request(*harness, request)); },
              limits) {}

Judgement Sandbox::judge(const std::string& text, const Setup& setup) {
  return judgement_of(worker_.ask(request_of(text, setup), extra_time_for(setup, limits_)));
}

void Sandbox::start(const std::string& text, const Setup& setup) {
  worker_.send(request_of(text, setup), extra_time_for(setup, limits_));
}

std::optional<Judgement> Sandbox::poll() {
  const std::optional<Worker::Reply> reply = worker_.poll();
  return reply ? std::optional(judgement_of(*reply)) : std::nullopt;
}

}  // namespace fuseproof::fuzz
