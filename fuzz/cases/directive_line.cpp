#include "fuzz/cases/directive_line.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "compiler/ir/error.h"
#include "compiler/ir/text.h"
#include "fuzz/cases/setup.h"
#include "oracle/verdict.h"

namespace fuseproof::fuzz {
namespace {

constexpr std::array<std::string_view, 4> kKeywords = {"options", "expects", "before", "after"};

/// Word processors and input methods put these in the place of plain characters.
std::string with_plain_characters(std::string_view comment) {
  std::string text(comment);
  for (const auto& [odd, plain] : {std::pair<std::string_view, char>{"\xC2\xA0", ' '}, {"\xEF\xBC\x9A", ':'}}) {
    for (size_t at = 0; (at = text.find(odd, at)) != std::string::npos;) text.replace(at, odd.size(), 1, plain);
  }
  return text;
}

class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(text) { skip(kSpace); }

  /// The next run of letters, in lower case.
  std::string word() {
    std::string letters;
    for (; !rest_.empty() && std::isalpha(static_cast<unsigned char>(rest_[0])) != 0; rest_.remove_prefix(1))
      letters += static_cast<char>(std::tolower(static_cast<unsigned char>(rest_[0])));
    skip(kSpace);
    return letters;
  }

  /// Takes the next character if it is one of these.
  bool take(std::string_view characters) {
    if (rest_.empty() || characters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    skip(kSpace);
    return true;
  }

  std::string_view rest() const { return rest_.substr(0, rest_.find_last_not_of(kSpace) + 1); }

 private:
  static constexpr std::string_view kSpace = " \t\v\f";

  void skip(std::string_view characters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(characters), rest_.size()));
  }

  std::string_view rest_;
};

bool is_near(const std::string& word, std::string_view name) {
  return !did_you_mean(word, std::array{std::string(name)}).empty();
}

bool is_near_keyword(const std::string& word) { return is_near(word, "options") || is_near(word, "expects"); }

/// Whether it reads as what a directive would have after its colon.
bool is_payload(Cursor cursor) {
  const auto starts = [&](const Flag& flag) { return cursor.rest().starts_with(flag.name); };
  if (std::ranges::any_of(setup_flags(), starts)) return true;
  const std::string result = cursor.word();
  if (!value_in(kVerdicts, result) && result != "fails" && result != "failure" && result != "xfail") return false;
  return cursor.rest().empty() || cursor.word() == "on";
}

/// The cursor is past "fuseproof", or what may be meant for it.
bool goes_on_like_directive(Cursor cursor) {
  if (is_payload(cursor)) return true;
  cursor.take(":-_.");
  if (is_payload(cursor)) return true;
  const std::string keyword = cursor.word();
  const bool has_colon = cursor.take(":=");
  if (!has_colon) return (is_near_keyword(keyword) || keyword == "flags") && is_payload(cursor);
  return is_near_keyword(keyword) || is_payload(cursor) ||
         std::ranges::count(setup_flags(), "--" + keyword, &Flag::name) > 0;
}

bool is_near_miss(Cursor cursor) {
  cursor.take("!@");
  std::string first = cursor.word();
  if (is_near_keyword(first)) return cursor.take(":=") && is_payload(cursor);
  if (first == "fuse") {
    cursor.take("-_");
    first += cursor.word();
  }
  constexpr std::string_view kName = "fuseproof";
  if (first.starts_with(kName) && is_near_keyword(first.substr(kName.size()))) return cursor.take(":=");
  return is_near(first, kName) && goes_on_like_directive(cursor);
}

}  // namespace

std::optional<DirectiveLine> read_directive_line(std::string_view comment) {
  const std::string text = with_plain_characters(comment);
  if (Cursor cursor(text); cursor.word() == "fuseproof") {
    const auto* keyword = std::ranges::find(kKeywords, cursor.word());
    if (keyword != kKeywords.end() && cursor.take(":"))
      return DirectiveLine{static_cast<DirectiveLine::Kind>(keyword - kKeywords.begin()), std::string(cursor.rest())};
  }
  // "# # fuseproof" is a directive that has been commented out, and "## fuseproof" may not be.
  const size_t hashes = std::min(text.find_first_not_of('#'), text.size());
  if (is_near_miss(Cursor(std::string_view(text).substr(hashes)))) {
    bad_input({},
              "this comment is almost a directive; write '# fuseproof options: FLAGS' or "
              "'# fuseproof expects: RESULT', or reword it");
  }
  return std::nullopt;
}

std::optional<StatusLine> read_status_line(std::string_view comment) {
  const std::string text = with_plain_characters(comment);
  Cursor cursor(text);
  if (cursor.word() != "exit") return std::nullopt;
  const std::string_view digit = cursor.rest();
  if (!cursor.take("0123456789")) return std::nullopt;
  if (cursor.take(":") && digit[0] <= '3') return StatusLine{digit[0] - '0', std::string(cursor.rest())};
  if (!cursor.rest().empty() && !is_payload(cursor)) return std::nullopt;
  bad_input({}, "this comment is almost a directive; write '# exit N: FLAGS', with N from 0 to 3, or reword it");
}

}  // namespace fuseproof::fuzz
