#pragma once

#include <string_view>
#include <utility>

#include "compiler/ir/lexer.h"

namespace fuseproof {

/// The next token, and the ways in which a parser asks for it.
class TokenStream {
 public:
  explicit TokenStream(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  const Token& token() const { return token_; }
  Token token_after() const { return Lexer(lexer_).next(); }

  bool at(std::string_view text) const {
    return (token_.kind == TokenKind::Word || token_.kind == TokenKind::Punctuation) && token_.text == text;
  }

  Token take() { return std::exchange(token_, lexer_.next()); }

  bool accept(std::string_view text) {
    if (!at(text)) return false;
    take();
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    bad_input(token_.loc, "expected {}, found {}", what, token_.describe());
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("'{}'", text));
  }

  Token expect(TokenKind kind, std::string_view what) {
    if (token_.kind != kind) expected(what);
    return take();
  }

  /// Parses items that are separated by commas, with an optional one after the last, up to and including `close`.
  template <class ParseItem>
  void list_until(std::string_view close, const ParseItem& parse_item) {
    while (!accept(close)) {
      parse_item();
      if (!at(close) && !accept(",")) expected(fmt::format("',' or '{}'", close));
    }
  }

 private:
  Lexer lexer_;
  Token token_;
};

}  // namespace fuseproof
