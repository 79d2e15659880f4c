#pragma once

// The data of `randn` and `randint`. Stored cases depend on these numbers, so the algorithm must never change.
// It uses no math library, so every machine gives the same.

#include <cstdint>

namespace fuseproof::reference {

/// Steele, Lea and Flood's SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t z = state_ += kStep;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  void discard(uint64_t count) { state_ += count * kStep; }

  /// From `low` up to, but not including, `high`.
  int64_t integer(int64_t low, int64_t high) {
    const auto first = static_cast<uint64_t>(low);
    return static_cast<int64_t>(first + (next() % (static_cast<uint64_t>(high) - first)));
  }

  /// Close to standard normal: the sum of twelve uniform numbers, less 6.
  double normal() {
    int64_t total = -(int64_t{6} << 59);
    for (int i = 0; i < 12; ++i) total += static_cast<int64_t>(next() >> 5);
    return static_cast<double>(total) * 0x1p-59;
  }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

  uint64_t state_;
};

}  // namespace fuseproof::reference
