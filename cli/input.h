#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "compiler/ir/error.h"

namespace fuseproof::cli {

bool is_folder(const std::string& path);

/// Whether an output is the input, by any name or link. An input of "-" is the file that standard input comes from.
bool is_same_file(const std::string& input, const std::string& output);

/// The whole of a file, or of standard input for "-".
std::string read_input(const std::string& path);

/// "file:line:column: error: cause", then the line with a caret under the column.
std::string format_error(const Error& error, const std::string& path, const std::string& text);

/// Bad input in another file than the one on the command line. Its text is the whole message.
struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct SourceFile {
  std::string path;
  std::string text;

  [[noreturn]] void report(const Error& error) const { throw FileError(format_error(error, path, text)); }

  /// Runs `action`, and reports any bad input as this file's.
  template <class Action>
  auto blame(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      report(error);
    }
  }
};

/// "90", "20s", "10m" or "1.5h".
std::chrono::duration<double> parse_duration(const std::string& flag, const std::string& text);

/// "I/N", where I is 0 to N - 1.
std::pair<int64_t, int64_t> parse_shard(const std::string& text);

}  // namespace fuseproof::cli
