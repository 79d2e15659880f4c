#pragma once

#include <variant>
#include <vector>

#include "fuzz/system/child.h"

namespace fuseproof::fuzz {

/// Runs a function in a child process, so that a crash, a hang or a blow-up of memory is just another reply. The child
/// serves request after request, and is replaced when it dies or has lost its GPU context.
///
/// The child is a fork, so the parent must have one thread, and must not have used a GPU.
class Subprocess {
 public:
  using Handler = std::function<std::string(const std::string& request)>;
  using Reply = std::variant<std::string, Termination>;

  Subprocess(Handler handler, Limits limits) : handler_(std::move(handler)), limits_(limits) {}
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { stop(); }

  /// `extra` is added to the limits for this request.
  void send(const std::string& request, Limits extra = {Seconds(0), 0});
  bool is_busy() const { return is_busy_; }

  /// Returns the reply, once there is one. Bad input and "unsupported" that the handler throws are thrown again here.
  std::optional<Reply> poll();

  /// Sends, and waits for the reply.
  Reply ask(const std::string& request, Limits extra = {Seconds(0), 0});

  /// Returns when one of the busy workers may have a reply, or it is time to look at their limits.
  static void wait_for_any(const std::vector<const Subprocess*>& workers);

  /// Ends the child. The next request gets a new one.
  void stop();

 private:
  void start();
  Reply unpack(char tag, std::string body);

  Handler handler_;
  Limits limits_;
  Limits extra_{Seconds(0), 0};
  Child child_;
  Descriptor socket_;
  bool is_busy_ = false;
  std::string received_;
};

}  // namespace fuseproof::fuzz
