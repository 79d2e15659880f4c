// Translation validation of a compiler whose operators we need not know. A capture has four obligations.
//
// Results (results.cpp). Each result has the source's dtype and shape, and two elements of the results and arguments
// lie on one byte just when they do in the source.
//
// Effects (effects.cpp). Each result, and each argument's storage at exit, holds the term that it holds in the source.
// Operators are opaque functions, and views and copies only say where bytes come from, so a read that sees another
// version of its storage gives another term. The compiler also rewrites arithmetic, which opaque functions cannot
// follow. So where the terms of the source and of the last stage differ, each stage is compared with the one before:
//
//   source ── functionalisation ──► a pure graph ── rewrites ──► a pure graph ── reinplacing ──► what runs
//
// A stage that may rewrite is allowed a difference between two computed terms, which is then listed as assumed. It is
// not allowed one that a sensitive read leads to or lies under, since that read may be what went wrong. The pure graphs
// take their arguments by value, so none of their reads can be too early or too late.
//
// A difference is `unsafe` if its form shows it: the one side is bytes of an argument, and the other is other such
// bytes or a constant. Any other is a suspicion, which makes the verdict `unknown` until a counterexample confirms it.
//
// Memory (memory.cpp). Each schedule is a plan, and has the obligations of checker.h.
//
// Values (values.cpp). Each loop stores the terms that the last stage's operators give. One that is neither proved nor
// refuted by data has its operator listed as assumed.
//
// What is left out: whatever is listed as assumed. A gap in the capture makes its obligation `unknown`.

#pragma once

#include <array>

#include "oracle/checker/checker.h"
#include "oracle/checker/traces/capture.h"

namespace fuseproof::checker::traces {

inline constexpr std::string_view kMemory = "memory";
inline constexpr std::string_view kResults = "results";
inline constexpr std::string_view kEffects = "effects";
inline constexpr std::string_view kValues = "values";
inline constexpr std::array kObligations = {kMemory, kResults, kEffects, kValues};

/// Why an obligation is not proved.
struct Objection {
  std::string obligation;
  Verdict verdict = Verdict::Unknown;
  std::string run;
  Lines lines = {};
  /// An `unknown` objection that has a witness is a suspicion.
  std::optional<Witness> witness = {};
  std::string reason = {};
  std::vector<std::string> buffers = {};
  std::optional<int64_t> element = {};
  const Schedule* schedule = nullptr;
};

/// Arithmetic that a pass replaced, and that is assumed to mean the same.
struct Rewrite {
  std::string pass;
  std::string change;

  auto operator<=>(const Rewrite&) const = default;
};

/// Counts the claims about values. Those that are not proved are refuted or assumed.
struct Share {
  int64_t proved = 0;
  int64_t all = 0;

  void count(bool is_proved) {
    proved += is_proved ? 1 : 0;
    ++all;
  }
};

struct Findings {
  std::vector<Objection> objections;
  std::map<Rewrite, Lines> rewrites;
  std::map<std::string, Lines> lowerings;  ///< These operators are assumed to be lowered to the right loops.
  Share loops;
  Share views;
  /// A plan's proof ends at its first witness, so the rest of that plan was not looked at.
  bool is_cut_short = false;

  Verdict verdict() const;
  Verdict verdict(std::string_view obligation) const;
  /// Returns the first objection that is `unsafe`, or else the first suspicion, or else the first of all.
  const Objection* most_telling() const;
  /// Makes the suspicions `unsafe`, once the programs have been seen to differ.
  void confirm(const std::string& counterexample);
};

/// The findings point into the capture.
Findings prove(const Capture& capture, Solver& solver);

void prove_memory(const Run& run, Solver& solver, Findings& findings);
void prove_results(const Run& run, Solver& solver, Findings& findings);
void prove_effects(const Run& run, Findings& findings);
void prove_values(const Run& run, Findings& findings);

}  // namespace fuseproof::checker::traces
