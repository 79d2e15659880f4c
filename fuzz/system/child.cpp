#include "fuzz/system/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "compiler/ir/error.h"

namespace fuseproof::fuzz {
namespace {

/// It must never return or throw into the code of the parent that it is a copy of.
[[noreturn]] void become_child(const std::function<void()>& body, const Descriptor& log, pid_t parent) noexcept {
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
  body();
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

}  // namespace

void cannot_start_process() { unsupported({}, "cannot start a worker process: {}", std::strerror(errno)); }

void Child::start(const std::function<void()>& body) {
  log_ = Descriptor(memfd_create("fuseproof-worker", MFD_CLOEXEC));
  if (!log_.is_open() || fcntl(log_.number(), F_SETFL, O_APPEND) != 0) cannot_start_process();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) cannot_start_process();
  if (child == 0) become_child(body, log_, parent);
  setpgid(child, child);
  process_ = child;
  is_new_ = true;
}

bool Child::is_alive() {
  if (process_ != 0 && waitpid(process_, nullptr, WNOHANG) != 0) process_ = 0;
  return process_ != 0;
}

void Child::begin_request() {
  // A new process may already have said why it cannot run.
  if (!std::exchange(is_new_, false) && ftruncate(log_.number(), 0) != 0) cannot_start_process();
  asked_at_ = measured_at_ = Clock::now();
}

std::optional<Death> Child::broken_limit(const Limits& limits) {
  const Clock::time_point now = Clock::now();
  if (now - asked_at_ > limits.time)
    return Death{Death::Kind::Hang, "no answer", fmt::format("no answer in {:g} s", limits.time.count())};
  if (now - measured_at_ < kWatchInterval) return std::nullopt;
  measured_at_ = now;
  if (resident_mib() <= limits.memory_mib) return std::nullopt;
  return Death{Death::Kind::Memory, "too much", fmt::format("the process grew past {} MiB", limits.memory_mib)};
}

int64_t Child::resident_mib() const {
  int64_t total = 0;
  int64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process_)) >> total >> resident;
  return (resident * sysconf(_SC_PAGESIZE)) >> 20;
}

bool Child::wait_for_end(int milliseconds) const {
  for (int waited = 0; process_ != 0; ++waited) {
    siginfo_t ended{};
    if (waitid(P_PID, static_cast<id_t>(process_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0)
      break;
    if (waited >= milliseconds) return false;
    usleep(1000);
  }
  return true;
}

Death Child::end(int signal) {
  if (process_ == 0) return {Death::Kind::Crash, "gone", "the process has ended"};
  kill(-process_, signal);
  int status = 0;
  while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
  }
  process_ = 0;
  const std::string cause =
      WIFSIGNALED(status) ? name_of_signal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
  return {Death::Kind::Crash, cause, fmt::format("the process ended with {}{}", cause, last_words(log_))};
}

}  // namespace fuseproof::fuzz
