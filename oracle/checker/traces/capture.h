// What a tracer saw of a compiled program, as plain data. docs/verifying.md says how PyTorch's is made.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/plan/plan.h"
#include "oracle/checker/traces/lowering.h"

namespace fuseproof::checker::traces {

struct SourceLine {
  std::string file;
  int64_t number = 0;
  std::string text;
};

/// All traces of one run number their storages alike.
struct Storage {
  int64_t bytes = 0;
  std::string input = {};     ///< If the caller passes it, this is its name.
  std::string constant = {};  ///< If it holds data from before the call, this identifies the data.
};

struct View {
  size_t storage = 0;
  int64_t offset = 0;  ///< In bytes.
  std::string dtype;
  int64_t element_bytes = 1;
  Shape shape;
  Strides strides;  ///< In elements.

  bool operator==(const View&) const = default;
};

/// A statement reads all of its operands before it writes anything. A view needs no statement.
struct Statement {
  enum class Kind : uint8_t {
    Apply,     ///< Each write is one result of an opaque function of the reads.
    Constant,  ///< The same, without reads, for a function whose spelling gives its bytes.
    Copy,      ///< The one write gets the elements of the one read, which has its shape and element size.
    Pass,      ///< The write's storage becomes a copy of the read's, or in a trace that shares, that very storage.
  };

  Kind kind = Kind::Apply;
  std::string function;
  std::string name;  ///< A witness calls the function this.
  Lines lines;
  std::vector<View> reads;
  std::vector<View> writes;
};

/// One call as a straight line of statements, on the source or after some stage of the compiler.
struct Trace {
  std::string pass;  ///< This made the trace from the one before it.
  /// If the trace goes wrong only once its `Pass` statements share storage, this is to blame.
  std::string pass_if_shared;
  bool may_rewrite = false;  ///< The pass may replace pure arithmetic by other arithmetic.
  std::vector<Statement> statements;
  /// What is read from these storages depends on when or where it is read, so no rewrite of arithmetic may explain it.
  std::set<size_t> sensitive;
};

struct Result {
  std::string name;
  bool has_identity = true;  ///< It is false for a gradient, of which only the elements count.
  std::optional<View> source;
  std::optional<View> compiled;
  std::string pass;  ///< If its type or its sharing is wrong, this is to blame.
};

/// What a witness says of a step of a plan.
struct StepNote {
  Lines lines;
  std::map<std::string, Lines> readers;  ///< These lines read each buffer, which is named by its first version.
  std::string placed_by;                 ///< This pass chose the memory that the step writes.
  std::string overlap_by;  ///< If the graph already has the step read what it writes, this pass made it so.
  std::string remark;      ///< It explains a step that stands for something other than loads and stores.
  bool is_inexact =
      false;  ///< Some of its accesses may never happen, or may not matter, so a hazard is only suspected.
};

struct Schedule {
  std::string name;
  plan::Plan plan;
  std::map<std::string, StepNote> notes;
};

/// Something that the tracer did not understand, and that an obligation therefore cannot cover.
struct Gap {
  std::string obligation;
  std::string reason;
  Lines lines;
};

/// One run of one compiled graph, with its backward pass if that is wanted.
struct Run {
  std::string name;
  std::vector<Gap> gaps;
  std::vector<Storage> storages;
  std::vector<Result> results;
  /// The program's caller gets the results. Otherwise more code runs first, to which their sharing may not matter.
  bool is_final = true;
  Trace source;
  std::vector<Trace> stages;  ///< The last one is what runs. There are none if the effects could not be traced.
  std::vector<Schedule> schedules;
  std::vector<Lowering> lowerings = {};
};

struct Capture {
  std::string title;
  std::vector<SourceLine> lines;
  std::vector<std::string> assumed;
  std::vector<Gap> gaps;
  std::vector<Run> runs;
  /// If the tracer has run both programs and seen them differ, this says how.
  std::string counterexample;
};

}  // namespace fuseproof::checker::traces
