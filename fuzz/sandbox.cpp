#include "fuzz/sandbox.h"

#include "fuzz/records.h"

namespace fuseproof::fuzz {
namespace {

std::string request_of(const std::string& text, const Setup& setup) { return to_flags(setup) + "\n" + text; }

Judgement judge_request(Harness& harness, const std::string& request) {
  const size_t line_end = request.find('\n');
  const Setup setup = with_flags({}, request.substr(0, line_end));
  Program program;
  std::vector<reference::Call> expected;
  try {
    program = read_program(std::string_view(request).substr(line_end + 1));
    expected = expected_results(program);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
    return {error.kind() == ErrorKind::BadInput ? Result::Error : Result::Unknown, {}, error.what(), error.loc()};
  }
  Outcome outcome = harness.check(program, expected, setup);
  if (!outcome.alarms.empty()) return {Result::Fail, std::move(outcome.alarms)};
  return outcome.unknown_because ? Judgement{Result::Unknown, {}, *outcome.unknown_because} : Judgement{};
}

Judgement judgement_of(const Worker::Reply& reply) {
  if (const auto* death = std::get_if<Death>(&reply)) return {Result::Fail, {alarm_of(*death)}};
  return decode_judgement(std::get<std::string>(reply));
}

}  // namespace

Alarm alarm_of(const Death& death) {
  constexpr std::array kOracles = {Oracle::Crash, Oracle::Hang, Oracle::Memory};
  return {kOracles.at(index_of(death.kind)), death.message, death.cause};
}

Sandbox::Sandbox(Limits limits, const std::filesystem::path& cache_folder)
    : worker_([harness = std::make_shared<Harness>(cache_folder)](
                  const std::string& request) { return encode(judge_request(*harness, request)); },
              limits) {}

Judgement Sandbox::judge(const std::string& text, const Setup& setup) {
  return judgement_of(worker_.ask(request_of(text, setup)));
}

void Sandbox::start(const std::string& text, const Setup& setup) { worker_.send(request_of(text, setup)); }

std::optional<Judgement> Sandbox::poll() {
  const std::optional<Worker::Reply> reply = worker_.poll();
  return reply ? std::optional(judgement_of(*reply)) : std::nullopt;
}

}  // namespace fuseproof::fuzz
