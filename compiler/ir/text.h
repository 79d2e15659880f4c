#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuseproof {

std::string_view without_byte_order_mark(std::string_view text);

/// The lines as an editor shows them: without a byte order mark, and ended by LF, CRLF or CR.
std::vector<std::string_view> lines_of(std::string_view text);

/// "; did you mean 'NAME'?" for the name that is nearest to a mistyped word, or "" if none is near.
std::string did_you_mean(std::string_view word, std::span<const std::string> names);

}  // namespace fuseproof
