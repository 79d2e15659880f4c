#pragma once

#include <set>
#include <tuple>

#include "oracle/checker/checker.h"

namespace fuseproof::test {

/// (hazard, step, space, byte). Each is also listed without its place, with "" and -1.
using Hazards = std::set<std::tuple<checker::Hazard, std::string, std::string, int64_t>>;

struct Enumeration {
  Hazards hazards;
  /// With the updates that keep lost bytes. That breaks the format's rule, but does harm only if the bytes are read.
  Hazards broken_rules;
};

/// Finds every hazard of a small plan by listing each path, thread and byte. It shares no code with the checker.
Enumeration enumerate_hazards(const plan::Plan& plan);

}  // namespace fuseproof::test
