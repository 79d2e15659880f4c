#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <sstream>
#include <utility>

#include "compiler/ir/named.h"
#include "compiler/ir/text.h"
#include "fuzz/system/files.h"

namespace fuseproof::cli {
namespace {

std::string excerpt(const std::string& text, SourceLoc loc) {
  constexpr size_t kWidth = 120;
  const std::vector<std::string_view> lines = lines_of(text);
  if (std::cmp_greater(loc.line, lines.size())) return "";
  std::string line(lines[static_cast<size_t>(loc.line - 1)]);
  const auto column = std::min(static_cast<size_t>(std::max(loc.column - 1, 0)), line.size());
  const size_t first = column > kWidth ? column - (kWidth / 2) : 0;
  line = line.substr(first, kWidth + 1);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("  {}\n  {}^\n", line, std::string(column - first, ' '));
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_same_file(const std::string& input, const std::string& output) {
  // A terminal or a pipe is equivalent to nothing, and writing to one loses nothing.
  std::error_code ignored;
  return std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output, ignored);
}

std::string read_input(const std::string& path) {
  if (is_folder(path)) bad_input({}, "this is a folder; expected a file");
  const fuzz::Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return fuzz::read_all(file, "the file");
}

std::string format_error(const Error& error, const std::string& path, const std::string& text) {
  constexpr auto kLabels = std::to_array<Named<ErrorKind>>({{ErrorKind::BadInput, "error"},
                                                            {ErrorKind::Unsupported, "unsupported"},
                                                            {ErrorKind::Execution, "failure"},
                                                            {ErrorKind::Internal, "internal error"}});
  const SourceLoc loc = error.loc();
  const std::string where =
      path.empty() ? "fuseproof" : path + (loc.line != 0 ? fmt::format(":{}:{}", loc.line, loc.column) : "");
  return fmt::format("{}: {}: {}\n{}", where, name_in(kLabels, error.kind()), error.what(),
                     loc.line != 0 ? excerpt(text, loc) : "");
}

std::chrono::duration<double> parse_duration(const std::string& flag, const std::string& text) {
  double amount = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string_view unit(end);
  if (status == std::errc{} && amount > 0) {
    if (unit.empty() || unit == "s") return std::chrono::seconds(1) * amount;
    if (unit == "m") return std::chrono::minutes(1) * amount;
    if (unit == "h") return std::chrono::hours(1) * amount;
  }
  bad_input({}, "{} takes a duration such as 20s, 10m or 2h, not '{}'", flag, text);
}

std::pair<int64_t, int64_t> parse_shard(const std::string& text) {
  std::istringstream stream(text);
  int shard = 0;
  int shards = 0;
  char slash = 0;
  if (stream >> shard >> slash >> shards && stream.eof() && slash == '/' && shard >= 0 && shard < shards)
    return {shard, shards};
  bad_input({}, "--shard takes I/N with I from 0 to N - 1, such as 0/4, not '{}'", text);
}

}  // namespace fuseproof::cli
