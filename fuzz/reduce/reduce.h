#pragma once

#include "fuzz/harness/sandbox.h"
#include "fuzz/reduce/traits.h"

namespace fuseproof::fuzz {

/// A failing case, and what is known of why it fails.
struct Failure {
  std::string text;           ///< Its directives give the options and the batch.
  Setup setup;                ///< This includes the fault, if one is planted.
  std::vector<Alarm> alarms;  ///< Their lines are those of `text`.
  int64_t operators = 0;      ///< This counts the statements in the graph and in the custom operators that it calls.
  std::string guilty_pass = {};
  std::vector<std::string> cures = {};  ///< Switching off any one of these passes makes the case pass.
  /// It is the same for failures that look like one bug, such as "checker: overwritten, in reuse".
  std::string cause = {};
  Script script = {};
};

/// "checker: overwritten"
std::string symptom_of(const Alarm& alarm);

/// A cause is its head, which is the symptom and the pass or stage, and then ", with" and what the program needs.
std::string cause_with(const std::string& head, const std::vector<std::string>& needs);
std::string head_of(const std::string& cause);
Words needs_in(const std::string& cause);

/// Whether the first alarm has the same oracle, kind and pass, and every oracle that objected still does.
bool is_same_failure(const std::vector<Alarm>& original, const std::vector<Alarm>& other);

/// The failure as it is, with a cause that only its first alarm gives.
Failure unreduced(std::string text, const Setup& setup, std::vector<Alarm> alarms);

struct Reduction {
  Failure failure;
  int64_t checks = 0;
  bool ran_out_of_time = false;
};

using Judge = std::function<Judgement(const std::string& text, const Setup& setup)>;

/// Makes a program that raises these alarms as simple as it can, and then switches passes off to find the guilty one.
///
/// Each step keeps the same failure. After `time` no more steps are tried. Short of that, the result depends only on
/// the judge's answers.
///
/// With an external compiler, a step that brings in what the failure then turns out to need has led to another bug, and
/// is taken back.
Reduction reduce(const std::string& text, const Setup& setup, const std::vector<Alarm>& alarms, const Judge& judge,
                 Seconds time);

/// The alarms, a line each, and then which pass is to blame.
std::string explain(const Failure& failure);

}  // namespace fuseproof::fuzz
