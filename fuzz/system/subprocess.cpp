#include "fuzz/system/subprocess.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>

#include "compiler/ir/error.h"
#include "compiler/runtime/device.h"

namespace fuseproof::fuzz {
namespace {

// A message is its length, one of these tags, and its body.
constexpr char kData = 'd';
constexpr char kLastData = 'l';  ///< The child is of no more use after this reply.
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

std::pair<char, std::string> answer(const Subprocess::Handler& handler, const std::string& request) {
  try {
    std::string reply = handler(request);
    return {runtime::has_lost_context() ? kLastData : kData, std::move(reply)};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::BadInput) return {kBadInput, error.what()};
    return {error.kind() == ErrorKind::Unsupported ? kUnsupported : kException, error.what()};
  } catch (const std::bad_alloc&) {
    return {kNoMemory, ""};
  } catch (const std::exception& error) {
    return {kException, error.what()};
  }
}

void serve(const Subprocess::Handler& handler, const Descriptor& socket) {
  for (std::string received; receive_message(socket, received, 0) == Inbox::Complete; received.clear()) {
    const auto [tag, body] = answer(handler, received.substr(kHeaderBytes));
    send_message(socket, tag, body);
  }
}

}  // namespace

void Subprocess::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start_process();
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  child_.start([&] { serve(handler_, far_end); });
}

void Subprocess::stop() {
  // An idle child ends by itself, which a tool such as compute-sanitizer needs. A busy one may have started a compiler.
  if (socket_.is_open()) shutdown(socket_.number(), SHUT_RDWR);
  child_.end(std::exchange(is_busy_, false) ? SIGKILL : SIGCONT);
}

void Subprocess::send(const std::string& request, Limits extra) {
  // A child that was killed while it had nothing to do says nothing about this request.
  // One that was allowed to grow for an earlier request may still hold that memory.
  if (extra.memory_mib < extra_.memory_mib && child_.is_alive() && child_.resident_mib() > limits_.memory_mib / 2)
    stop();
  if (!child_.is_alive()) start();
  child_.begin_request();
  extra_ = extra;
  received_.clear();
  is_busy_ = true;
  send_message(socket_, kData, request);
}

Subprocess::Reply Subprocess::unpack(char tag, std::string body) {
  if (tag == kData) return body;
  stop();
  if (tag == kLastData) return body;
  if (tag == kNoMemory) return Termination{Termination::Kind::Memory, "too much", "an allocation failed"};
  if (tag == kException)
    return Termination{Termination::Kind::Crash, "exception", "nothing caught this error: " + body};
  throw Error(tag == kBadInput ? ErrorKind::BadInput : ErrorKind::Unsupported, {}, body);
}

std::optional<Subprocess::Reply> Subprocess::poll() {
  if (!is_busy_) return std::nullopt;
  switch (receive_message(socket_, received_, MSG_DONTWAIT)) {
    case Inbox::Complete: is_busy_ = false; return unpack(received_[kHeaderBytes - 1], received_.substr(kHeaderBytes));
    case Inbox::Closed: is_busy_ = false; return child_.end(SIGKILL);
    case Inbox::Incomplete: break;
  }
  std::optional<Termination> ending =
      child_.broken_limit({limits_.time + extra_.time, limits_.memory_mib + extra_.memory_mib});
  if (!ending) return std::nullopt;
  stop();
  return std::move(*ending);
}

Subprocess::Reply Subprocess::ask(const std::string& request, Limits extra) {
  send(request, extra);
  while (true) {
    wait_for_any({this});
    if (std::optional<Reply> reply = poll()) return std::move(*reply);
  }
}

void Subprocess::wait_for_any(const std::vector<const Subprocess*>& workers) {
  std::vector<pollfd> sockets;
  for (const Subprocess* worker : workers) {
    if (worker->is_busy_) sockets.push_back({worker->socket_.number(), POLLIN, 0});
  }
  if (!sockets.empty()) ::poll(sockets.data(), sockets.size(), static_cast<int>(kWatchInterval.count()));
}

}  // namespace fuseproof::fuzz
