// Google's MiniMalloc states packing problems as CSV. docs/outside-plans.md has the format.

#pragma once

#include "oracle/import/csv.h"
#include "oracle/import/imported.h"

namespace fuseproof::minimalloc {

/// From time `begin` up to but not including `end`, the bytes from `low` up to `high` are in use.
struct Use {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t low = 0;
  int64_t high = 0;
};

struct Buffer {
  std::string id;
  int line = 0;
  int64_t bytes = 0;
  int64_t alignment = 1;
  std::vector<Use> uses = {};  ///< These are its lifetime without the gaps, in order. None is empty.
  std::optional<int64_t> offset = {};
};

struct Problem {
  std::vector<Buffer> buffers;
  std::vector<std::string> columns;  ///< The names are in lower case.
  std::vector<csv::Row> rows;        ///< Each buffer has one.
  std::vector<std::string> ignored_columns;
};

/// Empty rows are skipped. A table without a buffer is bad input.
Problem read_problem(std::string_view text);

/// The table that was read, with each buffer's offset.
std::string write_solution(const Problem& problem);

/// Each use is a write as it begins and a read as it ends. Every buffer must have an offset.
ImportedPlan plan_of(const Problem& problem, std::optional<int64_t> capacity);

}  // namespace fuseproof::minimalloc
