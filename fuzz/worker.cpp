#include "fuzz/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "compiler/ir/error.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{20};

// A message is its length, one of these tags, and its body.
constexpr char kData = 'd';
constexpr char kBadInput = 'b';
constexpr char kUnsupported = 'u';
constexpr char kNoMemory = 'm';
constexpr char kException = 'x';
constexpr size_t kHeaderBytes = sizeof(size_t) + 1;

/// A peer that has gone is noticed by the next read.
void send_message(const Descriptor& socket, char tag, const std::string& body) {
  std::string message(kHeaderBytes, tag);
  const size_t length = body.size();
  std::memcpy(message.data(), &length, sizeof length);
  message += body;
  for (size_t done = 0; done < message.size();) {
    const ssize_t count = ::send(socket.number(), &message[done], message.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) done += static_cast<size_t>(count);
  }
}

enum class Inbox : uint8_t { Complete, Incomplete, Closed };

Inbox receive_message(const Descriptor& socket, std::string& received, int flags) {
  std::array<char, 8192> buffer{};
  while (true) {
    size_t length = 0;
    if (received.size() >= kHeaderBytes) std::memcpy(&length, received.data(), sizeof length);
    if (received.size() >= kHeaderBytes + length) return Inbox::Complete;
    const ssize_t count = recv(socket.number(), buffer.data(), buffer.size(), flags);
    if (count < 0 && errno == EAGAIN) return Inbox::Incomplete;
    if (count == 0 || (count < 0 && errno != EINTR)) return Inbox::Closed;
    if (count > 0) received.append(buffer.data(), static_cast<size_t>(count));
  }
}

std::pair<char, std::string> answer(const Worker::Handler& handler, const std::string& request) {
  try {
    return {kData, handler(request)};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::BadInput) return {kBadInput, error.what()};
    return {error.kind() == ErrorKind::Unsupported ? kUnsupported : kException, error.what()};
  } catch (const std::bad_alloc&) {
    return {kNoMemory, ""};
  } catch (const std::exception& error) {
    return {kException, error.what()};
  }
}

/// It must never return or throw into the code of the parent that it is a copy of.
[[noreturn]] void serve(const Worker::Handler& handler, const Descriptor& socket, const Descriptor& log,
                        pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  // A terminal or a scheduler signals every process of a job. The parent decides what happens then, and a child that
  // died of it would look like a crash.
  setpgid(0, 0);
  for (int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  dup2(log.number(), STDOUT_FILENO);
  dup2(log.number(), STDERR_FILENO);

  for (std::string received; receive_message(socket, received, 0) == Inbox::Complete; received.clear()) {
    const auto [tag, body] = answer(handler, received.substr(kHeaderBytes));
    send_message(socket, tag, body);
  }
  _exit(0);
}

/// A sanitizer's summary, or else the last line.
std::string last_words(const Descriptor& log) {
  constexpr off_t kTailBytes = 16384;
  std::string tail(kTailBytes, '\0');
  const off_t start = std::max<off_t>(lseek(log.number(), 0, SEEK_END) - kTailBytes, 0);
  tail.resize(static_cast<size_t>(std::max<ssize_t>(pread(log.number(), tail.data(), tail.size(), start), 0)));
  std::istringstream lines(tail);
  std::string words;
  for (std::string line; std::getline(lines, line) && !words.starts_with("SUMMARY: ");) {
    if (!line.empty()) words = line;
  }
  return words.empty() ? "" : ": " + words;
}

std::string name_of_signal(int signal) {
  switch (signal) {
    case SIGSEGV: return "SIGSEGV";
    case SIGABRT: return "SIGABRT";
    case SIGFPE: return "SIGFPE";
    case SIGILL: return "SIGILL";
    case SIGBUS: return "SIGBUS";
    case SIGKILL: return "SIGKILL";
    default: return fmt::format("signal {}", signal);
  }
}

int64_t resident_mib(pid_t process) {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> total >> resident;
  return (resident * sysconf(_SC_PAGESIZE)) >> 20;
}

[[noreturn]] void cannot_start() { unsupported({}, "cannot start a worker process: {}", std::strerror(errno)); }

}  // namespace

void Worker::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start();
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  log_ = Descriptor(memfd_create("fuseproof-worker", MFD_CLOEXEC));
  if (!log_.is_open() || fcntl(log_.number(), F_SETFL, O_APPEND) != 0) cannot_start();

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) cannot_start();
  if (child == 0) serve(handler_, far_end, log_, parent);
  setpgid(child, child);
  child_ = child;
}

int Worker::reap() {
  int status = 0;
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
  is_busy_ = false;
  return status;
}

void Worker::stop() {
  if (child_ == 0) return;
  // An idle child ends by itself, which a tool such as compute-sanitizer needs. A busy one may have started a compiler.
  shutdown(socket_.number(), SHUT_RDWR);
  kill(-child_, is_busy_ ? SIGKILL : SIGCONT);
  reap();
}

void Worker::send(const std::string& request) {
  // A child that was killed while it had nothing to do says nothing about this request.
  if (child_ != 0 && waitpid(child_, nullptr, WNOHANG) != 0) child_ = 0;
  if (child_ == 0) start();
  if (ftruncate(log_.number(), 0) != 0) cannot_start();
  received_.clear();
  is_busy_ = true;
  sent_at_ = measured_at_ = Clock::now();
  send_message(socket_, kData, request);
}

Death Worker::death_by(int status) const {
  const std::string cause =
      WIFSIGNALED(status) ? name_of_signal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
  return {Death::Kind::Crash, cause, fmt::format("the process ended with {}{}", cause, last_words(log_))};
}

std::optional<Death> Worker::broken_limit() {
  const Clock::time_point now = Clock::now();
  if (now - sent_at_ > limits_.time)
    return Death{Death::Kind::Hang, "no answer", fmt::format("no answer in {:g} s", limits_.time.count())};
  if (now - measured_at_ < kWatchInterval) return std::nullopt;
  measured_at_ = now;
  if (resident_mib(child_) <= limits_.memory_mib) return std::nullopt;
  return Death{Death::Kind::Memory, "too much", fmt::format("the process grew past {} MiB", limits_.memory_mib)};
}

Worker::Reply Worker::unpack(char tag, std::string body) {
  if (tag == kData) return body;
  stop();
  if (tag == kNoMemory) return Death{Death::Kind::Memory, "too much", "an allocation failed"};
  if (tag == kException) return Death{Death::Kind::Crash, "exception", "nothing caught this error: " + body};
  throw Error(tag == kBadInput ? ErrorKind::BadInput : ErrorKind::Unsupported, {}, body);
}

std::optional<Worker::Reply> Worker::poll() {
  if (!is_busy_) return std::nullopt;
  switch (receive_message(socket_, received_, MSG_DONTWAIT)) {
    case Inbox::Complete: is_busy_ = false; return unpack(received_[kHeaderBytes - 1], received_.substr(kHeaderBytes));
    case Inbox::Closed: kill(-child_, SIGKILL); return death_by(reap());
    case Inbox::Incomplete: break;
  }
  std::optional<Death> death = broken_limit();
  if (!death) return std::nullopt;
  stop();
  return std::move(*death);
}

Worker::Reply Worker::ask(const std::string& request) {
  send(request);
  while (true) {
    wait_for_any({this});
    if (std::optional<Reply> reply = poll()) return std::move(*reply);
  }
}

void Worker::wait_for_any(const std::vector<const Worker*>& workers) {
  std::vector<pollfd> sockets;
  for (const Worker* worker : workers) {
    if (worker->is_busy_) sockets.push_back({worker->socket_.number(), POLLIN, 0});
  }
  if (!sockets.empty()) ::poll(sockets.data(), sockets.size(), static_cast<int>(kWatchInterval.count()));
}

}  // namespace fuseproof::fuzz
