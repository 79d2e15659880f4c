#include "fuzz/system/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "compiler/ir/error.h"

namespace fuseproof::fuzz {
namespace {

namespace fs = std::filesystem;

bool write_all(const Descriptor& file, std::string_view text) {
  while (file.is_open() && !text.empty()) {
    const ssize_t written = write(file.number(), text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  return file.is_open();
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

std::string read_file(const fs::path& path) {
  return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path.string());
}

std::string read_all(const Descriptor& file, const std::string& name) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  std::string text;
  std::array<char, 16384> buffer{};
  while (file.is_open()) {
    const ssize_t count = read(file.number(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) break;
    if (count > 0 && text.size() + static_cast<size_t>(count) > kMostBytes)
      bad_input({}, "{} is larger than the limit of {} MiB", name, kMostBytes >> 20);
    if (count > 0) text.append(buffer.data(), static_cast<size_t>(count));
  }
  bad_input({}, "cannot read {}: {}", name, std::strerror(errno));
}

void make_folder(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) bad_input({}, "cannot make {}: {}", path.string(), error.message());
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

void write_file(const fs::path& path, std::string_view text) {
  // A link, a pipe or a device such as /dev/stdout is written through, since a rename would replace it.
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  const bool is_replaced = !fs::exists(status) || fs::is_regular_file(status);
  const fs::path first = is_replaced ? path.parent_path() / ("." + path.filename().string() + ".partial") : path;

  const Descriptor file(open(first.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (write_all(file, text) &&
      (!is_replaced || (fsync(file.number()) == 0 && rename(first.c_str(), path.c_str()) == 0)))
    return;
  const int cause = errno;
  if (is_replaced) unlink(first.c_str());
  bad_input({}, "cannot write {}: {}", path.string(), std::strerror(cause));
}

std::string shell_quoted(const fs::path& path) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
  const std::string& word = path.native();
  std::string text = word.starts_with('-') ? "./" : "";
  if (word.find_first_not_of(kPlain) == std::string::npos) return text + word;
  for (char c : word) text += c == '\'' ? R"('\'')" : std::string(1, c);
  return "'" + text + "'";
}

}  // namespace fuseproof::fuzz
