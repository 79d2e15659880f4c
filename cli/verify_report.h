// What `verify` prints: the verdict, why it is not `safe`, and what was checked where it is.

#pragma once

#include "oracle/checker/checker.h"

namespace fuseproof::cli {

enum class Format : uint8_t { Program, Plan, Table, XlaDump };

/// A file, or one module of an XLA dump.
struct Verified {
  std::string module;
  checker::Report report = {};
  checker::Tally tally = {};
  std::optional<plan::Plan> plan = {};  ///< If there is one to draw.
};

struct Verification {
  Format format = Format::Program;
  std::vector<Verified> parts = {};  ///< There is at least one.
  int64_t calls = 0;                 ///< Of a program.
  int64_t buffers = 0;               ///< Of a table.
  std::optional<int64_t> capacity = {};
  std::vector<std::string> ignored_columns = {};
  int64_t unselected_modules = 0;
  bool proves_values = true;
  int64_t queries = 0;
  double seconds = 0;

  /// The first that is unsafe, or else unknown, or else the largest.
  const Verified& most_telling() const;
};

void print_as_text(const Verification& verification);
void print_as_json(const Verification& verification);

}  // namespace fuseproof::cli
