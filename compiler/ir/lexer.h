#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/ir/error.h"

namespace fuseproof {

enum class TokenKind : uint8_t { End, Word, ValueName, Number, String, Punctuation };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;  ///< It leaves out the '%' of a value and the quotes of a string.
  SourceLoc loc;

  /// Names the token for an error message.
  std::string describe() const;
};

/// Cuts `.fuse` text into tokens, skipping white space, comments and a byte order mark.
class Lexer {
 public:
  explicit Lexer(std::string_view text);
  Token next();

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  void skip_blanks();
  std::string_view take_word();
  std::string_view take_number();
  std::string_view take_string(SourceLoc loc);

  std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
};

}  // namespace fuseproof
