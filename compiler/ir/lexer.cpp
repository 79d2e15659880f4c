#include "compiler/ir/lexer.h"

#include "compiler/ir/text.h"

namespace fuseproof {
namespace {

/// Text that is copied from a web page may have this in place of a space.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '.'; }

}  // namespace

std::string Token::describe() const {
  switch (kind) {
    case TokenKind::End: return "the end of the file";
    case TokenKind::ValueName: return fmt::format("'%{}'", text);
    case TokenKind::String: return "a string";
    default: return fmt::format("'{}'", text);
  }
}

Lexer::Lexer(std::string_view text) : text_(without_byte_order_mark(text)) {
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    bad_input({1, 1}, "the file is UTF-16; save it as UTF-8");
  }
}

void Lexer::skip_blanks() {
  bool in_comment = false;
  for (; at_ < text_.size(); ++at_) {
    const char c = peek();
    if (c == '\n' || (c == '\r' && peek(1) != '\n')) {
      ++line_;
      line_start_ = at_ + 1;
      in_comment = false;
    } else if (c == '#') {
      in_comment = true;
    } else if (text_.substr(at_).starts_with(kNoBreakSpace)) {
      ++at_;
    } else if (!in_comment && c != ' ' && c != '\t' && c != '\r') {
      return;
    }
  }
}

std::string_view Lexer::take_word() {
  const size_t start = at_;
  while (is_word_part(peek()) || (peek() == ':' && peek(1) == ':')) at_ += peek() == ':' ? 2 : 1;
  return text_.substr(start, at_ - start);
}

// Takes letters too, so that "-inf" is one token and "12ab" is one bad number.
std::string_view Lexer::take_number() {
  const size_t start = at_++;
  const auto is_exponent_sign = [&] {
    return (peek() == '-' || peek() == '+') && (text_[at_ - 1] == 'e' || text_[at_ - 1] == 'E');
  };
  while (is_word_part(peek()) || is_exponent_sign()) ++at_;
  return text_.substr(start, at_ - start);
}

std::string_view Lexer::take_string(SourceLoc loc) {
  const size_t end = text_.find_first_of(peek() == '"' ? "\"\n\r" : "'\"\n\r", at_ + 1);
  if (end == std::string_view::npos || text_[end] != peek()) bad_input(loc, "this string has no closing quote");
  const std::string_view content = text_.substr(at_ + 1, end - at_ - 1);
  at_ = end + 1;
  return content;
}

Token Lexer::next() {
  skip_blanks();
  const SourceLoc loc{line_, static_cast<int>(at_ - line_start_) + 1};
  if (at_ >= text_.size()) return {TokenKind::End, {}, loc};
  const char c = peek();
  if (c == '%') {
    const size_t start = ++at_;
    while (is_word_part(peek())) ++at_;
    if (at_ == start) bad_input(loc, "expected a name after '%'");
    return {TokenKind::ValueName, text_.substr(start, at_ - start), loc};
  }
  if (is_letter(c)) return {TokenKind::Word, take_word(), loc};
  if (c == '-' && peek(1) == '>') {
    at_ += 2;
    return {TokenKind::Punctuation, "->", loc};
  }
  if (is_digit(c) || c == '-' || c == '+' || c == '.') return {TokenKind::Number, take_number(), loc};
  if (c == '"' || c == '\'') return {TokenKind::String, take_string(loc), loc};
  if (std::string_view("(){}[],=:!*|").find(c) != std::string_view::npos) {
    return {TokenKind::Punctuation, text_.substr(at_++, 1), loc};
  }
  if (c == ';') bad_input(loc, "statements need no ';' between them");
  if (c == '/' && (peek(1) == '/' || peek(1) == '*')) bad_input(loc, "a comment starts with '#'");
  if (text_.substr(at_).starts_with("\xE2\x80"))
    bad_input(loc, "this is a typographic quote, dash or space; outside comments a program is ASCII");
  if (c > ' ' && c <= '~') bad_input(loc, "unexpected character '{}'", c);
  bad_input(loc, "unexpected byte 0x{:02X}; outside comments a program is ASCII", static_cast<unsigned char>(c));
}

}  // namespace fuseproof
