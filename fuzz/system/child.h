#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "fuzz/system/files.h"

namespace fuseproof::fuzz {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How often a waiting parent looks at the limits.
inline constexpr std::chrono::milliseconds kWatchInterval{20};

/// What one request may take.
struct Limits {
  Seconds time{60};
  int64_t memory_mib = 4096;  ///< Resident, for the whole process.
};

/// Why a request got no answer.
struct Death {
  enum class Kind : uint8_t { Crash, Hang, Memory, Rubbish };

  Kind kind;
  std::string cause;    ///< The same for all deaths of one sort, such as "SIGSEGV".
  std::string message;  ///< With the process's last words, if it had any.
};

/// A process that answers requests, and how it died if it did. It never outlives its parent.
class Child {
 public:
  /// Forks. The child ends when `body` does, and what it prints goes to a log.
  void start(const std::function<void()>& body);
  /// False if there is none, or it has ended.
  bool is_alive();
  pid_t id() const { return process_; }

  /// Empties the log and starts the clock.
  void begin_request();
  std::optional<Death> broken_limit(const Limits& limits);
  int64_t resident_mib() const;

  /// Returns whether it has ended. `end` then still says how.
  bool wait_for_end(int milliseconds) const;

  /// Sends the signal to it and to all that it started, and waits for it to end.
  Death end(int signal);

 private:
  pid_t process_ = 0;
  Descriptor log_;
  bool is_new_ = false;
  Clock::time_point asked_at_;
  Clock::time_point measured_at_;
};

/// Reports `errno` as "unsupported".
[[noreturn]] void cannot_start_process();

}  // namespace fuseproof::fuzz
