#pragma once

#include <memory>
#include <string>

#include "oracle/checker/answer.h"
#include "oracle/checker/formula.h"

namespace fuseproof::checker {

/// Wraps one Z3 context. Making one costs far more than a usual query, so it is kept from one query to the next.
class Z3Solver {
 public:
  /// Z3's `rlimit` bounds each query. Unlike a timeout it is the same on every machine.
  explicit Z3Solver(unsigned resource_limit);
  Z3Solver(const Z3Solver&) = delete;
  Z3Solver& operator=(const Z3Solver&) = delete;
  ~Z3Solver();

  Answer solve(const Query& query);
  std::string to_smtlib(const Query& query);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fuseproof::checker
