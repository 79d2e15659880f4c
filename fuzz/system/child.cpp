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

void execute(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  fmt::print(stderr, "cannot run {}: {}\n", command[0], std::strerror(errno));
  _exit(kCannotRun);
}

/// Returns a sanitizer's summary if the log has one, and otherwise its last line.
std::string log_tail(const Descriptor& log) {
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

std::string cause_of(int status) {
  return WIFSIGNALED(status) ? name_of_signal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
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

void Child::start_program(const std::vector<std::string>& command, const Descriptor* input, const Descriptor* output) {
  start([&] {
    if (input != nullptr) dup2(input->number(), STDIN_FILENO);
    if (output != nullptr) dup2(output->number(), STDOUT_FILENO);
    execute(command);
  });
}

Child::Finished Child::finish() {
  const int status = reap();
  lseek(log_.number(), 0, SEEK_SET);
  return {WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt, cause_of(status),
          read_all(log_, "the log of a process")};
}

int Child::reap() {
  int status = 0;
  const pid_t process = std::exchange(process_, 0);
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return W_EXITCODE(kCannotRun, 0);
  }
  return status;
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

std::optional<Termination> Child::broken_limit(const Limits& limits) {
  const Clock::time_point now = Clock::now();
  if (now - asked_at_ > limits.time)
    return Termination{Termination::Kind::Hang, "no answer", fmt::format("no answer in {:g} s", limits.time.count())};
  if (now - measured_at_ < kWatchInterval) return std::nullopt;
  measured_at_ = now;
  if (resident_mib() <= limits.memory_mib) return std::nullopt;
  return Termination{Termination::Kind::Memory, "too much",
                     fmt::format("the process grew past {} MiB", limits.memory_mib)};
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

Termination Child::end(int signal) {
  if (process_ == 0) return {Termination::Kind::Crash, "gone", "the process has ended"};
  kill(-process_, signal);
  const std::string cause = cause_of(reap());
  return {Termination::Kind::Crash, cause, fmt::format("the process ended with {}{}", cause, log_tail(log_))};
}

}  // namespace fuseproof::fuzz
