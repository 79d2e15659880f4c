#include "fuzz/outside/connection.h"

#include <algorithm>
#include <csignal>

namespace fuseproof::fuzz {
namespace {

/// After one of these CUDA fails every call of the process, so a worker that catches it would refuse all later cases.
std::optional<Termination> device_fault_in(const protocol::Answer& answer) {
  constexpr std::array kFaults = {"illegal memory access",          "CUDA_ERROR_ILLEGAL_ADDRESS",
                                  "CUDA error: misaligned address", "CUDA_ERROR_MISALIGNED_ADDRESS",
                                  "unspecified launch failure",     "CUDA_ERROR_LAUNCH_FAILED",
                                  "device-side assert triggered",   "CUDA error: an illegal instruction"};
  const auto is_named = [&](const char* fault) { return answer.message.find(fault) != std::string::npos; };
  if (std::ranges::none_of(kFaults, is_named)) return std::nullopt;
  return Termination{Termination::Kind::Crash, "a kernel faulted",
                     "a kernel faulted: " + answer.message.substr(0, answer.message.find('\n'))};
}

/// A compiler's time grows with the program, and a model that is merely large is no hang.
Seconds time_for(std::span<const protocol::Case* const> cases, const Limits& limits) {
  constexpr double kStatementsInUsualTime = 100;
  Seconds time{0};
  for (const protocol::Case* one : cases)
    time += limits.time * std::max(static_cast<double>(one->statements) / kStatementsInUsualTime, 1.0);
  return time;
}

}  // namespace

Connection::Connection(TargetSpec spec, Limits limits, Use use) : spec_(std::move(spec)), limits_(limits), use_(use) {
  start();
}

void Connection::start() {
  process_.reset();
  process_ = std::make_unique<LineProcess>(spec_.command());
  const auto read = [&](const std::string& line) {
    protocol::Handshake handshake = protocol::read_handshake(line);
    // Callers hold on to the stages of the first.
    if (handshake_.stages.empty()) handshake_ = std::move(handshake);
  };
  if (const auto ending =
          ask(protocol::hello(spec_, use_ != Use::NotRunning, use_ == Use::Proving), kTimeToStart, read)) {
    unsupported({}, "the worker for {} did not start: {}{}", spec_.name, ending->message,
                spec_.packaged() != nullptr ? ". " + spec_.packaged()->remedy : "");
  }
  mib_at_start_ = process_->child().resident_mib();
}

/// Compilers keep what they have compiled. That is no fault of the case at which the limit would be reached.
void Connection::ensure_fit() {
  if (!process_ || !process_->child().is_alive() ||
      process_->child().resident_mib() > (mib_at_start_ + limits_.memory_mib) / 2)
    start();
}

std::optional<Termination> Connection::ask(const std::string& request, Seconds time,
                                           const std::function<void(const std::string&)>& read) {
  // A worker holds a model's weights several times over while it reads and answers, and that is no blow-up.
  constexpr int64_t kCopiesOfARequest = 12;
  constexpr Seconds kTimeForAMib{0.5};
  const int64_t mib = std::ssize(request) >> 20;
  LineProcess::Reply reply =
      process_->ask(request, {time + (kTimeForAMib * mib), limits_.memory_mib + (kCopiesOfARequest * mib)});
  try {
    if (const auto* line = std::get_if<std::string>(&reply)) {
      read(*line);
      return std::nullopt;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Execution) throw;
    reply = Termination{Termination::Kind::ProtocolError, "bad answer",
                        fmt::format("the worker's answer is wrong: {}", error.what())};
    process_->child().end(SIGKILL);
  }
  process_.reset();
  return std::get<Termination>(std::move(reply));
}

std::variant<std::vector<protocol::Answer>, Termination> Connection::run(const std::string& stage,
                                                                         std::span<const protocol::Case* const> cases) {
  ensure_fit();
  const int64_t id = ++last_id_;
  std::vector<protocol::Answer> answers;
  const auto read = [&](const std::string& line) { answers = protocol::read_answers(line, id, cases); };
  if (auto ending = ask(protocol::run(id, stage, cases), time_for(cases, limits_), read)) return std::move(*ending);
  for (const protocol::Answer& answer : answers) {
    std::optional<Termination> ending = device_fault_in(answer);
    if (!ending) continue;
    process_.reset();
    return std::move(*ending);
  }
  return answers;
}

std::variant<std::string, Termination> Connection::script(const protocol::Case& program,
                                                          const std::vector<reference::Call>& expected,
                                                          protocol::HeldTo held_to) {
  ensure_fit();
  const int64_t id = ++last_id_;
  std::string text;
  const auto read = [&](const std::string& line) { text = protocol::read_script(line, id); };
  if (auto ending = ask(protocol::script(id, program, expected, held_to), limits_.time, read))
    return std::move(*ending);
  return text;
}

}  // namespace fuseproof::fuzz
