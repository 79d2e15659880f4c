#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How often a waiting parent looks at the limits.
inline constexpr std::chrono::milliseconds kWatchInterval{20};

/// What one request may take.
struct Limits {
  Seconds time{60};
  int64_t memory_mib = 4096;  ///< This limits the resident memory of the whole process.
};

/// Why a request got no answer.
struct Termination {
  enum class Kind : uint8_t { Crash, Hang, Memory, ProtocolError };

  Kind kind;
  std::string cause;    ///< It is the same for all endings of one sort, such as "SIGSEGV".
  std::string message;  ///< It quotes the last line that the process wrote, if there is one.
};

/// As in a shell, this is the exit status of a program that could not be started.
inline constexpr int kCannotRun = 127;

/// The one way in which fuseproof starts a process. A child never outlives its parent.
class Child {
 public:
  /// Forks. The child ends when `body` does, and what it prints goes to a log.
  void start(const std::function<void()>& body);
  /// Runs a program, with no shell to read its command. Without an `output`, its standard output goes to the log too.
  void start_program(const std::vector<std::string>& command, const Descriptor* input = nullptr,
                     const Descriptor* output = nullptr);

  struct Finished {
    std::optional<int> exit_status;  ///< There is none if a signal ended it.
    std::string cause;
    std::string log;
  };
  /// Waits for the child to end by itself.
  Finished finish();

  /// Returns false if there is no child, or it has ended.
  bool is_alive();
  pid_t id() const { return process_; }

  /// Empties the log and starts the clock.
  void begin_request();
  std::optional<Termination> broken_limit(const Limits& limits);
  int64_t resident_mib() const;

  /// Returns whether the child has ended. `end` then still says how.
  bool wait_for_end(int milliseconds) const;

  /// Sends the signal to the child and to all that it started, and waits for the child to end.
  Termination end(int signal);

 private:
  /// Waits for the end, and returns the status that `waitpid` gives.
  int reap();

  pid_t process_ = 0;
  Descriptor log_;
  bool is_new_ = false;
  Clock::time_point asked_at_;
  Clock::time_point measured_at_;
};

/// Reports `errno` as "unsupported".
[[noreturn]] void cannot_start_process();

}  // namespace fuseproof::fuzz
