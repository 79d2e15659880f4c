#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/error.h"

namespace fuseproof::csv {

struct Cell {
  std::string text;  ///< Without its quotes, and the blanks round them.
  SourceLoc loc;
};

using Row = std::vector<Cell>;

/// Takes what spreadsheets save: a BOM, any line ends, quotes, and commas, semicolons or tabs as the first row with
/// text has them.
std::vector<Row> read_rows(std::string_view text);

/// With commas, and quotes where they are needed.
std::string write_row(const std::vector<std::string>& cells);

}  // namespace fuseproof::csv
