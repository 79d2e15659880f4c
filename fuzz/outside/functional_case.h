#pragma once

#include "fuzz/check/target.h"

namespace fuseproof::fuzz {

/// One call of a case, as a case of its own for a worker that asked for functional forms. It is judged by the
/// reference's run of the form, since the bounds must be those of the statements that the compiler was really given.
class FunctionalCase {
 public:
  /// A form that cannot be made, proved or run is "unsupported".
  FunctionalCase(const Submission& source, size_t call, const std::set<Op>& whole);

  Submission submission() const { return {program_, expected_, setup_}; }

 private:
  Program program_;
  std::vector<reference::Call> expected_;
  Setup setup_;
};

/// Adds the outcome of one call's form to that of its case.
void add_call(Outcome& whole, Outcome part, size_t call, size_t calls);

}  // namespace fuseproof::fuzz
