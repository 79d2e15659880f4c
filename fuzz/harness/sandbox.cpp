#include "fuzz/harness/sandbox.h"

#include <nlohmann/json.hpp>

#include "fuzz/cases/alarm_json.h"
#include "fuzz/cases/case_data.h"
#include "fuzz/check/expected.h"

namespace fuseproof::fuzz {
namespace {

using Json = nlohmann::json;

/// A message may quote a user's bytes, which need not be UTF-8.
std::string encode(const Judgement& judgement) {
  return Json::array({judgement.verdict, judgement.alarms, judgement.reason, judgement.loc.line, judgement.loc.column,
                      judgement.script, judgement.elements})
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

Judgement decode_judgement(const std::string& text) {
  const Json json = Json::parse(text);
  return {json.at(0), json.at(1), json.at(2), {json.at(3), json.at(4)}, json.at(5), json.at(6)};
}

std::string request_of(const std::string& text, const Setup& setup, const std::filesystem::path& file) {
  return static_cast<char>(setup.screened) + to_flags(setup) + '\0' + file.string() + '\0' + text;
}

/// What a case may take beyond the limits. The reference needs time and room for each weight of a model, and that is no
/// fault of the compiler.
Limits allowance_for(const std::string& text, const Setup& setup, const Limits& limits) {
  constexpr int64_t kBytesForAnElement = 512;
  constexpr Seconds kTimeForAnElement{2e-5};
  const int64_t elements = loaded_elements(text);
  return {extra_time_for(setup.target, limits) + (kTimeForAnElement * elements), (elements * kBytesForAnElement) >> 20};
}

Judgement judge_request(Harness& harness, const std::string& request) {
  const size_t flags_end = request.find('\0', 1);
  const size_t file_end = request.find('\0', flags_end + 1);
  const std::string_view text = std::string_view(request).substr(file_end + 1);
  Setup setup = with_flags({}, request.substr(1, flags_end - 1));
  setup.screened = static_cast<Screened>(request[0]);
  Program program;
  std::vector<reference::Call> expected;
  try {
    program = read_case(text, request.substr(flags_end + 1, file_end - flags_end - 1));
    if (setup.target.is_external()) setup.batch = read_directives(text).batch;
    expected = expected_under(setup, program);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadInput && error.kind() != ErrorKind::Unsupported) throw;
    return {error.kind() == ErrorKind::BadInput ? Verdict::Error : Verdict::Unknown, {}, error.what(), error.loc()};
  }
  Outcome outcome = harness.check({program, expected, setup});
  if (!outcome.alarms.empty()) return {Verdict::Fail, std::move(outcome.alarms), {}, {}, std::move(outcome.script)};
  return {.verdict = outcome.verdict(),
          .reason = outcome.unknown_because.value_or(""),
          .elements = outcome.total().elements};
}

Judgement judgement_of(const Subprocess::Reply& reply) {
  if (const auto* ending = std::get_if<Termination>(&reply)) return {Verdict::Fail, {alarm_of(*ending)}};
  return decode_judgement(std::get<std::string>(reply));
}

}  // namespace

Sandbox::Sandbox(Limits limits, const std::filesystem::path& cache_folder)
    : limits_(limits),
      process_([harness = std::make_shared<Harness>(HarnessSettings{limits, cache_folder})](
                   const std::string& request) { return encode(judge_request(*harness, request)); },
               limits) {}

Judgement Sandbox::judge(const std::string& text, const Setup& setup, const std::filesystem::path& file) {
  return judgement_of(process_.ask(request_of(text, setup, file), allowance_for(text, setup, limits_)));
}

void Sandbox::start(const std::string& text, const Setup& setup, const std::filesystem::path& file) {
  process_.send(request_of(text, setup, file), allowance_for(text, setup, limits_));
}

std::optional<Judgement> Sandbox::poll() {
  const std::optional<Subprocess::Reply> reply = process_.poll();
  return reply ? std::optional(judgement_of(*reply)) : std::nullopt;
}

}  // namespace fuseproof::fuzz
