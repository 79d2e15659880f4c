#pragma once

// Tells the comments of a case that are directives (case_file.h) from those that are prose.

#include <optional>
#include <string>
#include <string_view>

namespace fuseproof::fuzz {

struct DirectiveLine {
  enum class Kind : uint8_t { Options, Expects, Before, After };

  Kind kind;
  std::string rest;  ///< What follows the colon, without the white space round it.
};

/// Takes what follows a '#'. Capitals and white space make no difference. A comment that misses a directive narrowly is
/// bad input, since ignoring it would check the case in another way than its author meant.
std::optional<DirectiveLine> read_directive_line(std::string_view comment);

struct StatusLine {
  int status = 0;
  std::string rest;
};

/// Likewise for "exit 2: --no-run".
std::optional<StatusLine> read_status_line(std::string_view comment);

}  // namespace fuseproof::fuzz
