#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fuzz/files.h"

namespace fuseproof::fuzz {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// What one request may take.
struct Limits {
  Seconds time{60};
  int64_t memory_mib = 4096;  ///< Resident, for the whole process.
};

/// Why a request got no answer.
struct Death {
  enum class Kind : uint8_t { Crash, Hang, Memory };

  Kind kind;
  std::string cause;    ///< The same for all deaths of one sort, such as "SIGSEGV".
  std::string message;  ///< With the process's last words, if it had any.
};

/// Runs a function in a child process, so that a crash, a hang or a blow-up of memory is just another reply. The child
/// serves request after request, and is replaced when it dies. It never outlives its parent.
///
/// The child is a fork, so the parent must have one thread, and must not have used a GPU.
class Worker {
 public:
  using Handler = std::function<std::string(const std::string& request)>;
  using Reply = std::variant<std::string, Death>;

  Worker(Handler handler, Limits limits) : handler_(std::move(handler)), limits_(limits) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  void send(const std::string& request);
  bool is_busy() const { return is_busy_; }

  /// The reply, once there is one. Bad input and "unsupported" that the handler throws are thrown again here.
  std::optional<Reply> poll();

  /// Sends, and waits for the reply.
  Reply ask(const std::string& request);

  /// Returns when one of the busy workers may have a reply, or it is time to look at their limits.
  static void wait_for_any(const std::vector<const Worker*>& workers);

  /// Ends the child. The next request gets a new one.
  void stop();

 private:
  void start();
  int reap();
  Death death_by(int status) const;
  std::optional<Death> broken_limit();
  Reply unpack(char tag, std::string body);

  Handler handler_;
  Limits limits_;
  pid_t child_ = 0;
  Descriptor socket_;
  Descriptor log_;  ///< The child's standard output and error, since the request was sent.
  bool is_busy_ = false;
  std::string received_;
  Clock::time_point sent_at_;
  Clock::time_point measured_at_;
};

}  // namespace fuseproof::fuzz
