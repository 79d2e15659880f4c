#include "compiler/ir/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace fuseproof {
namespace {

/// The distance ignores case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool is_same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (is_same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::vector<std::string_view> lines_of(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    text.remove_prefix(std::min<size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
  }
  return lines;
}

std::string did_you_mean(std::string_view word, std::span<const std::string> names) {
  std::string suggestion;
  size_t best = word.size() < 4 ? 2 : 3;
  for (const std::string& name : names) {
    const bool is_part = word.size() >= 3 && (name.starts_with(word) || name.ends_with(word));
    size_t distance = word.size() > name.size() + best ? best : edit_distance(word, name);
    if (is_part) distance = std::min<size_t>(distance, 1);
    if (distance >= best) continue;
    best = distance;
    suggestion = "; did you mean '" + name + "'?";
  }
  return suggestion;
}

}  // namespace fuseproof
