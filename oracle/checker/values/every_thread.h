// The plain way to prove values: run every thread on terms, and compare each stored element by itself. It has no
// reasoning about loops, shuffles or on-chip memory, so it is the yardstick for any_thread.h. It also decides a small
// kernel whose form that proof does not follow, and gives the terms of a witness.

#pragma once

#include "oracle/checker/values/launches.h"

namespace fuseproof::checker::values {

/// An element whose term is not the graph's. For a scatter, the terms are of all of its updates.
struct WrongTerm {
  size_t write = 0;
  int64_t element = 0;
  int64_t block = 0;
  TermId got{};
  TermId wanted{};
};

/// Compares what the launch stores, or only the one element of a write. A scatter needs all of its blocks.
std::optional<WrongTerm> compare_every_thread(Terms& terms, Goals& goals, const Launch& launch,
                                              std::optional<std::pair<size_t, int64_t>> only = {});

}  // namespace fuseproof::checker::values
