#pragma once

#include <memory>

#include "fuzz/outside/protocol.h"
#include "fuzz/system/line_process.h"

namespace fuseproof::fuzz {

/// Loading a compiler on a cold machine can take minutes.
inline constexpr Seconds kTimeToStart{600};

/// The worker of an external compiler. It stays warm, and is started again after it has died, hung, broken the
/// protocol, lost its GPU context or grown large. One that cannot start is "unsupported".
class Connection {
 public:
  /// For `Proving`, only the screen and the baseline will run.
  enum class Use : uint8_t { Running, Proving, NotRunning };

  Connection(TargetSpec spec, Limits limits, Use use = Use::Running);

  const TargetSpec& spec() const { return spec_; }
  const protocol::Handshake& handshake() const { return handshake_; }
  /// Of the worker as it is now, which must not have died.
  pid_t process_id() const { return process_->child().id(); }

  std::variant<std::vector<protocol::Answer>, Termination> run(const std::string& stage,
                                                               std::span<const protocol::Case* const> cases);
  std::variant<std::string, Termination> script(const protocol::Case& program,
                                                const std::vector<reference::Call>& expected, protocol::HeldTo held_to);

 private:
  void start();
  /// `read` is given the reply, and reports a breach of the protocol as an execution error.
  std::optional<Termination> ask(const std::string& request, Seconds time,
                                 const std::function<void(const std::string&)>& read);
  void ensure_fit();

  TargetSpec spec_;
  Limits limits_;
  Use use_;
  std::unique_ptr<LineProcess> process_;
  protocol::Handshake handshake_;
  int64_t last_id_ = 0;
  int64_t mib_at_start_ = 0;
};

}  // namespace fuseproof::fuzz
