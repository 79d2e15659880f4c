#pragma once

// Says which bug a failure of an external compiler is.
//
// Reducing one costs as much as checking hundreds of cases, and most failures are of a few common bugs. So a failure is
// filed under the cause of a reduced one, as it is, on two pieces of evidence: cut down to what that cause needs and
// nothing else, its program still fails; and without what that cause needs, it no longer does. The 3rd, 9th, 27th, ...
// such lookalike is reduced all the same.
//
// The second test is made after a reduction too, since a case may have two bugs and reduce to the familiar one.

#include "fuzz/campaign/known.h"

namespace fuseproof::fuzz {

/// A cause that a reduction in this campaign has given.
struct Precedent {
  std::string cause;
  uint64_t seed = 0;
  bool takes_lookalikes = true;
};

class Precedents {
 public:
  void learn(const Finding& finding);
  std::vector<Precedent> all() const;

 private:
  struct Record {
    uint64_t seed = 0;
    int64_t later_findings = 0;
    int64_t next_to_reduce = 3;
  };

  std::map<std::string, Record> by_cause_;
};

struct Diagnosis {
  Failure failure;
  std::string note;  ///< Why it is not fully reduced, if it is not.
};

struct Triage {
  Judge judge;
  Seconds reduce_time;
  const std::vector<Precedent>& precedents;
  const KnownList& known;

  /// The failure must be one that has happened again. Of several bugs in it, this gives the one that is most news.
  Diagnosis diagnose(const Failure& failure) const;
};

}  // namespace fuseproof::fuzz
