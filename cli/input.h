#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "compiler/ir/error.h"

namespace fuseproof::cli {

/// The whole of a file, or of standard input for "-".
std::string read_file(const std::string& path);

/// "file:line:column: error: cause", then the line with a caret under the column.
std::string format_error(const Error& error, const std::string& path, const std::string& text);

/// "90", "20s", "10m" or "1.5h".
std::chrono::duration<double> parse_duration(const std::string& flag, const std::string& text);

/// "I/N", where I is 0 to N - 1.
std::pair<int64_t, int64_t> parse_shard(const std::string& text);

}  // namespace fuseproof::cli
