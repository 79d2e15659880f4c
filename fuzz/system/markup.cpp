#include "fuzz/system/markup.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace fuseproof::fuzz {
namespace {

/// The bytes of the first character, or 0 if they are not UTF-8 or XML does not allow it.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' || lead == '\n' || lead == '\t' ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<uint8_t>(byte)) != 1) return 0;
    code = (code << 6) | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLeast = {0x80, 0x800, 0x10000};
  const bool is_allowed = code < 0xD800 || (code >= 0xE000 && code < 0xFFFE) || (code >= 0x10000 && code <= 0x10FFFF);
  return code >= kLeast.at(length - 2) && is_allowed ? length : 0;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string xml;
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (std::string_view("<>&\"").find(text[0]) != std::string_view::npos) {
      xml += fmt::format("&#{};", static_cast<int>(text[0]));
    } else {
      xml += length == 0 ? "\uFFFD" : text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return xml;
}

}  // namespace fuseproof::fuzz
