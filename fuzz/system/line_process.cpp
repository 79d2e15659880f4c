#include "fuzz/system/line_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

namespace fuseproof::fuzz {
namespace {

/// How long a process whose pipes have closed gets to end in its own way.
constexpr int kMillisecondsToEnd = 2000;

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start_process();
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Returns what is left to write. A reader that has gone is noticed by the next read.
std::string_view write_some(const Descriptor& pipe, std::string_view text) {
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  const ssize_t count = write(pipe.number(), text.data(), text.size());
  const bool is_broken = count < 0 && errno != EAGAIN && errno != EINTR;
  std::signal(SIGPIPE, before);
  return is_broken ? "" : text.substr(static_cast<size_t>(std::max<ssize_t>(count, 0)));
}

}  // namespace

LineProcess::LineProcess(const std::vector<std::string>& command) {
  Pipe requests = make_pipe();
  Pipe replies = make_pipe();
  child_.start_program(command, &requests.reader, &replies.writer);
  to_child_ = std::move(requests.writer);
  from_child_ = std::move(replies.reader);
  fcntl(to_child_.number(), F_SETFL, O_NONBLOCK);
}

LineProcess::~LineProcess() {
  to_child_ = Descriptor();
  child_.wait_for_end(kMillisecondsToEnd);
  child_.end(SIGKILL);
}

bool LineProcess::receive() {
  std::array<char, 65536> buffer{};
  const ssize_t count = read(from_child_.number(), buffer.data(), buffer.size());
  if (count > 0) received_.append(buffer.data(), static_cast<size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

LineProcess::Reply LineProcess::ask(const std::string& line, const Limits& limits) {
  child_.begin_request();
  const std::string request = line + "\n";
  std::string_view unsent = request;
  for (size_t searched = 0;;) {
    if (const size_t end = received_.find('\n', std::exchange(searched, received_.size())); end != std::string::npos) {
      std::string reply = received_.substr(0, end);
      received_.erase(0, end + 1);
      return reply;
    }
    std::optional<Termination> ending = child_.broken_limit(limits);
    if ((std::ssize(received_) >> 20) > limits.memory_mib / 4)
      ending = {Termination::Kind::ProtocolError, "no end of line", "the worker's answer does not end"};
    if (ending) {
      child_.end(SIGKILL);
      return std::move(*ending);
    }

    std::array<pollfd, 2> pipes = {
        {{from_child_.number(), POLLIN, 0}, {unsent.empty() ? -1 : to_child_.number(), POLLOUT, 0}}};
    poll(pipes.data(), pipes.size(), static_cast<int>(kWatchInterval.count()));
    if (pipes[1].revents != 0) unsent = write_some(to_child_, unsent);
    // Something that the process started may hold its output open after it has died.
    if (pipes[0].revents != 0 ? !receive() : child_.wait_for_end(0) && poll(pipes.data(), 1, 0) == 0) {
      child_.wait_for_end(kMillisecondsToEnd);
      return child_.end(SIGKILL);
    }
  }
}

}  // namespace fuseproof::fuzz
