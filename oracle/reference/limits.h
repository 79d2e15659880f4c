// The limits on what the reference will run. A proof makes no data and unrolls no loop, so it has none of them.

#pragma once

#include <utility>

#include "compiler/ir/error.h"
#include "compiler/ir/shape.h"

namespace fuseproof::reference {

/// An element takes 32 bytes here, so this is 4 GiB in one tensor.
inline constexpr int64_t kMostInterpreted = int64_t{1} << 27;

inline void require_interpretable(const Shape& shape) {
  if (element_count(shape) > kMostInterpreted)
    unsupported({}, "the reference holds at most 2^27 elements in one tensor");
}

/// Counts how often the loops around a statement run it, so that what would take hours is refused as soon as it is
/// reached.
class Repeats {
 public:
  Repeats in_loop(int64_t trip_count) const {
    Repeats inner;
    inner.count_ = count_ * static_cast<double>(trip_count);
    if (inner.count_ > 0x1p26)
      unsupported({}, "a nest of loops can be run for at most 2^26 iterations; 'verify' has no such limit");
    return inner;
  }

  /// Refuses a statement that would take too long, if it reads, writes or multiplies that many elements each time.
  void require_time_for(double elements) const {
    if (count_ * elements > 0x1p33)
      unsupported({},
                  "a statement can be run on at most 2^33 elements or products over all its iterations; 'verify' has "
                  "no such limit");
  }

 private:
  double count_ = 1;
};

}  // namespace fuseproof::reference
