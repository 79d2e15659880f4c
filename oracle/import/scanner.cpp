#include "oracle/import/scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "compiler/ir/text.h"

namespace fuseproof::xla {

Scanner::Scanner(std::string_view text) : text_(without_byte_order_mark(text)) {}

void Scanner::advance() {
  if (text_[at_++] != '\n') return;
  ++line_;
  line_start_ = at_;
}

void Scanner::fail(std::string_view expected) const {
  if (at_end()) bad_input(loc(), "the file ends where {} should follow; is it truncated?", expected);
  bad_input(loc(), "expected {}", expected);
}

void Scanner::skip_blanks() {
  while (!at_end()) {
    if (text_.substr(at_).starts_with("/*")) {
      const size_t end = std::min(text_.find("*/", at_ + 2), text_.size() - 2) + 2;
      while (at_ < end) advance();
    } else if (text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\r') {
      advance();
    } else {
      return;
    }
  }
}

bool Scanner::at_line_end() {
  skip_blanks();
  return at_end() || text_[at_] == '\n';
}

void Scanner::skip_empty_lines() {
  while (at_line_end() && !at_end()) advance();
}

bool Scanner::sees(std::string_view word) {
  skip_blanks();
  return text_.substr(at_).starts_with(word);
}

bool Scanner::accept(std::string_view word) {
  if (!sees(word)) return false;
  at_ += word.size();
  return true;
}

void Scanner::expect(std::string_view word) {
  if (!accept(word)) fail(fmt::format("'{}'", word));
}

std::string_view Scanner::name(std::string_view what) {
  accept("%");
  const size_t first = at_;
  const auto belongs = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '-';
  };
  while (!at_end() && belongs(text_[at_])) ++at_;
  if (at_ == first) fail(what);
  return text_.substr(first, at_ - first);
}

int64_t Scanner::number(std::string_view what) {
  constexpr int64_t kMost = int64_t{1} << 50;
  skip_blanks();
  int64_t value = 0;
  const std::string_view rest = text_.substr(at_);
  const auto [end, status] = std::from_chars(rest.begin(), rest.end(), value);
  if (status != std::errc{} || value > kMost || value < -kMost) fail(what);
  at_ += static_cast<size_t>(end - rest.begin());
  return value;
}

void Scanner::skip_string() {
  for (advance(); !at_end() && text_[at_] != '"'; advance()) {
    if (text_[at_] == '\\' && at_ + 1 < text_.size()) advance();
  }
  if (at_end()) fail("a closing quote");
}

std::string_view Scanner::balanced(std::string_view stops) {
  skip_blanks();
  const size_t first = at_;
  size_t depth = 0;
  for (; !at_end(); advance()) {
    const char c = text_[at_];
    const bool closes = c == ')' || c == ']' || c == '}';
    if (depth == 0 && (closes || stops.find(c) != std::string_view::npos)) break;
    if (c == '"') skip_string();
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (closes) --depth;
  }
  if (depth > 0) fail("a closing bracket");
  const std::string_view text = text_.substr(first, at_ - first);
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::string_view Scanner::rest_of_line() {
  const size_t first = at_;
  while (!at_end() && text_[at_] != '\n') ++at_;
  return text_.substr(first, at_ - first);
}

}  // namespace fuseproof::xla
