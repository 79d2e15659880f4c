#include "fuzz/outside/connection.h"

#include <csignal>

namespace fuseproof::fuzz {

Connection::Connection(OutsideSpec spec, Limits limits, Use use) : spec_(std::move(spec)), limits_(limits), use_(use) {
  start();
}

void Connection::start() {
  process_.reset();
  process_ = std::make_unique<LineProcess>(command_of(spec_));
  const auto read = [&](const std::string& line) {
    protocol::Greeting greeting = protocol::read_greeting(line);
    // Callers hold on to the stages of the first.
    if (greeting_.stages.empty()) greeting_ = std::move(greeting);
  };
  if (const auto death = ask(protocol::hello(spec_, use_ == Use::Running), kTimeToStart, read)) {
    unsupported(
        {}, "the worker for {} did not start: {}{}", spec_.name, death->message,
        spec_.is_torch() ? ". Set FUSEPROOF_PYTHON to a Python that has PyTorch; ci/install-torch makes one" : "");
  }
  mib_at_start_ = process_->child().resident_mib();
}

/// Compilers keep what they have compiled. That is no fault of the case at which the limit would be reached.
void Connection::ensure_fit() {
  if (!process_ || !process_->child().is_alive() ||
      process_->child().resident_mib() > (mib_at_start_ + limits_.memory_mib) / 2)
    start();
}

std::optional<Death> Connection::ask(const std::string& request, Seconds time,
                                     const std::function<void(const std::string&)>& read) {
  LineProcess::Reply reply = process_->ask(request, {time, limits_.memory_mib});
  try {
    if (const auto* line = std::get_if<std::string>(&reply)) {
      read(*line);
      return std::nullopt;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Execution) throw;
    reply = Death{Death::Kind::Rubbish, "bad answer", fmt::format("the worker's answer is wrong: {}", error.what())};
    process_->child().end(SIGKILL);
  }
  process_.reset();
  return std::get<Death>(std::move(reply));
}

std::variant<std::vector<protocol::Answer>, Death> Connection::run(const std::string& stage,
                                                                   std::span<const protocol::Case* const> cases) {
  ensure_fit();
  const int64_t id = ++last_id_;
  std::vector<protocol::Answer> answers;
  const auto read = [&](const std::string& line) { answers = protocol::read_answers(line, id, cases); };
  if (auto death = ask(protocol::run(id, stage, cases), limits_.time * cases.size(), read)) return std::move(*death);
  return answers;
}

std::variant<std::string, Death> Connection::script(const protocol::Case& program,
                                                    const std::vector<reference::Call>& expected,
                                                    protocol::Yardstick yardstick) {
  ensure_fit();
  const int64_t id = ++last_id_;
  std::string text;
  const auto read = [&](const std::string& line) { text = protocol::read_script(line, id); };
  if (auto death = ask(protocol::script(id, program, expected, yardstick), limits_.time, read))
    return std::move(*death);
  return text;
}

}  // namespace fuseproof::fuzz
