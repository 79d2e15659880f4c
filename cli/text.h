#pragma once

#include <fmt/core.h>

#include <sstream>
#include <string>

namespace fuseproof::cli {

/// Each line after the prefix, and with a line end.
inline std::string indented(const std::string& text, std::string_view prefix) {
  std::string result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) result += fmt::format("{}{}\n", line.empty() ? "" : prefix, line);
  return result;
}

/// "1 case", "2 cases".
inline std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace fuseproof::cli
