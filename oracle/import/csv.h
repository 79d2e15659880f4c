#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/error.h"

namespace fuseproof::csv {

struct Cell {
  std::string text;  ///< It leaves out the quotes, and the blanks around them.
  SourceLoc loc;
};

using Row = std::vector<Cell>;

/// Reads what spreadsheets save: a byte order mark, any line ends, and quotes. The separator is a comma, a semicolon or
/// a tab, whichever the first row with text has.
std::vector<Row> read_rows(std::string_view text);

/// Separates the cells by commas, and quotes those that need it.
std::string write_row(const std::vector<std::string>& cells);

}  // namespace fuseproof::csv
