#include "oracle/import/csv.h"

#include <algorithm>

#include "compiler/ir/text.h"

namespace fuseproof::csv {
namespace {

class RowReader {
 public:
  explicit RowReader(std::string_view text) : text_(text) {
    // Excel names the separator in a first line of this form.
    if (text.starts_with("sep=") && text.size() > 4) {
      separator_ = text[4];
      at_ = 5;
      end_line();
      return;
    }
    const size_t header = text.find_first_not_of(" ,;\t\r\n");
    const size_t found = text.find_first_of(",;\t\r\n", header);
    if (found != std::string_view::npos && text[found] != '\r' && text[found] != '\n') separator_ = text[found];
  }

  std::vector<Row> run() {
    std::vector<Row> rows;
    while (at_ < text_.size()) {
      rows.push_back({cell()});
      while (accept(separator_)) rows.back().push_back(cell());
      if (!end_line() && at_ < text_.size())
        bad_input(loc(), "expected '{}' or the end of the line after a quoted cell", separator_);
    }
    return rows;
  }

 private:
  SourceLoc loc() const { return {line_, static_cast<int>(at_ - line_start_) + 1}; }

  bool accept(char c) {
    if (at_ == text_.size() || text_[at_] != c) return false;
    ++at_;
    return true;
  }

  bool end_line() {
    const bool has_return = accept('\r');
    if (!accept('\n') && !has_return) return false;
    ++line_;
    line_start_ = at_;
    return true;
  }

  void skip_blanks() {
    while (accept(' ') || (separator_ != '\t' && accept('\t'))) {
    }
  }

  Cell cell() {
    skip_blanks();
    Cell cell{{}, loc()};
    if (!accept('"')) {
      const size_t end = std::min(text_.find_first_of(std::string{separator_, '\r', '\n'}, at_), text_.size());
      cell.text = text_.substr(at_, end - at_);
      cell.text.erase(cell.text.find_last_not_of(" \t") + 1);
      at_ = end;
      return cell;
    }
    while (true) {
      if (at_ == text_.size()) bad_input(cell.loc, "this quote is never closed; is the file truncated?");
      if (accept('"') && (at_ == text_.size() || text_[at_] != '"')) break;
      cell.text += end_line() ? '\n' : text_[at_++];
    }
    skip_blanks();
    return cell;
  }

  std::string_view text_;
  char separator_ = ',';
  size_t at_ = 0;
  int line_ = 1;
  size_t line_start_ = 0;
};

}  // namespace

std::vector<Row> read_rows(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    bad_input({1, 1}, "this file is UTF-16; save it as UTF-8");
  return RowReader(without_byte_order_mark(text)).run();
}

std::string write_row(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    if (cell.find_first_of(",;\t\"\r\n") == std::string::npos && !cell.starts_with(' ') && !cell.ends_with(' ')) {
      line += cell;
      continue;
    }
    line += '"';
    for (char c : cell) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  return line + "\n";
}

}  // namespace fuseproof::csv
