#pragma once

#include <cstdint>

namespace fuseproof::plan {
struct Plan;
}

namespace fuseproof::checker {

/// Counts what the proofs were about, so that `safe` can say what it covers. The body of a loop without iterations does
/// not count.
struct Tally {
  int64_t plans = 0;
  int64_t graphs = 0;  ///< This counts the plans that carry the graph which they compute.
  int64_t steps = 0;
  int64_t kernels = 0;
  int64_t kernels_with_values = 0;  ///< This counts the kernels whose values are proved.
  int64_t reads = 0;
  int64_t writes = 0;
  int64_t values = 0;
  int64_t spaces = 0;
  int64_t at_entry = 0;    ///< This counts values.
  int64_t at_exit = 0;     ///< This counts values.
  int64_t capacities = 0;  ///< This counts the tiers whose bytes are limited.

  Tally& operator+=(const Tally& other);
};

Tally tally_of(const plan::Plan& plan);

/// Whether the plan claims nothing: no byte is read, written, passed or kept, and none counts against a capacity.
bool is_vacuous(const plan::Plan& plan);

}  // namespace fuseproof::checker
