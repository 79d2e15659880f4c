#pragma once

#include <memory>

#include "fuzz/system/line_process.h"
#include "fuzz/outside/protocol.h"

namespace fuseproof::fuzz {

/// Loading a compiler on a cold machine can take minutes.
inline constexpr Seconds kTimeToStart{600};

/// The worker of an outside compiler. It stays warm, and is started again after it has died, hung, talked rubbish, lost
/// its GPU context or grown large. One that cannot start is "unsupported".
class Connection {
 public:
  enum class Use : uint8_t { Running, ScriptsOnly };

  Connection(OutsideSpec spec, Limits limits, Use use = Use::Running);

  const protocol::Greeting& greeting() const { return greeting_; }
  /// Of the worker as it is now, which must not have died.
  pid_t process_id() const { return process_->child().id(); }

  std::variant<std::vector<protocol::Answer>, Death> run(const std::string& stage,
                                                         std::span<const protocol::Case* const> cases);
  std::variant<std::string, Death> script(const protocol::Case& program, const std::vector<reference::Call>& expected,
                                          protocol::Yardstick yardstick);

 private:
  void start();
  /// `read` is given the reply, and reports rubbish as an execution error.
  std::optional<Death> ask(const std::string& request, Seconds time,
                           const std::function<void(const std::string&)>& read);
  void ensure_fit();

  OutsideSpec spec_;
  Limits limits_;
  Use use_;
  std::unique_ptr<LineProcess> process_;
  protocol::Greeting greeting_;
  int64_t last_id_ = 0;
  int64_t mib_at_start_ = 0;
};

}  // namespace fuseproof::fuzz
