#pragma once

// Reducing one failure of an outside compiler costs as much as checking hundreds of cases, and most failures are of a
// few common bugs. So a failure that has the symptom, the stage and all the traits of a reduced one is filed under that
// one's cause as it is. The 3rd, 9th, 27th, ... such lookalike is reduced all the same, since it may be something else.

#include "fuzz/campaign/finding.h"
#include "fuzz/reduce/traits.h"

namespace fuseproof::fuzz {

class Triage {
 public:
  /// Takes note of a finding on an outside compiler, if it is reduced.
  void learn(const Finding& finding);

  /// If the failure need not be reduced, gives it its cause and a note that says why.
  void file_if_familiar(Finding& finding, const Traits& traits);

 private:
  struct Precedent {
    Alarm alarm;
    Traits traits;
    uint64_t seed = 0;
    int64_t lookalikes = 0;
    int64_t next_to_reduce = 3;
  };

  std::map<std::string, Precedent> by_cause_;
};

}  // namespace fuseproof::fuzz
