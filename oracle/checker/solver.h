#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "oracle/checker/tally.h"
#include "oracle/checker/z3_solver.h"

namespace fuseproof::checker {

/// How the values of kernels are proved. Tests use the two in the middle to hold each method to the other.
enum class ValueProof : uint8_t { Best, AnyThread, EveryThread, None };

struct SolverOptions {
  /// Skips every shortcut, such as "the byte ranges are disjoint", and asks Z3 instead.
  bool always_z3 = false;
  /// Where each query is written as SMT-LIB, if not empty.
  std::filesystem::path dump_folder;
  unsigned resource_limit = 2'000'000;
  /// Enumeration may look at this many boxes once Z3 has given up twice.
  int64_t enumeration_budget = 4'000'000;
  ValueProof values = ValueProof::Best;
};

/// Answers queries from a cache, by Z3, by Z3 in a fresh context, or by enumeration, in that order. A query with a
/// quantifier is given a short enumeration before Z3. Each thread needs a solver of its own.
class Solver {
 public:
  explicit Solver(SolverOptions options = {}) : options_(std::move(options)) {}

  Answer solve(const Query& query);
  const SolverOptions& options() const { return options_; }
  bool allows_shortcuts() const { return !options_.always_z3; }
  /// Counts the queries that were asked, cached or not.
  int64_t queries() const { return queries_; }
  /// The tally covers every plan that this solver has been used on.
  Tally& tally() { return tally_; }

 private:
  Z3Solver& z3();
  Answer decide(const Query& query);
  void dump(const Query& query);

  SolverOptions options_;
  std::unique_ptr<Z3Solver> z3_;
  std::map<std::vector<int64_t>, Answer> cache_;
  int64_t queries_ = 0;
  Tally tally_;
};

}  // namespace fuseproof::checker
