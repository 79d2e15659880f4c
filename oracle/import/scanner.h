#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/error.h"

namespace fuseproof::xla {

/// Reads XLA's text formats, and knows the line and column of each error.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  bool at_end() const { return at_ == text_.size(); }
  /// These skip blanks and comments first, but never the end of a line.
  bool at_line_end();
  bool sees(std::string_view word);
  bool accept(std::string_view word);
  void expect(std::string_view word);
  /// Letters, digits, '_', '.' and '-', after an optional '%'.
  std::string_view name(std::string_view what);
  int64_t number(std::string_view what);
  /// The text up to the first of `stops`, or of a closing bracket, that is outside all brackets and quotes.
  std::string_view balanced(std::string_view stops);
  std::string_view rest_of_line();
  void skip_empty_lines();

  SourceLoc loc() const { return {line_, static_cast<int>(at_ - line_start_) + 1}; }
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();
  void skip_blanks();
  void skip_string();

  std::string_view text_;
  size_t at_ = 0;
  int line_ = 1;
  size_t line_start_ = 0;
};

}  // namespace fuseproof::xla
