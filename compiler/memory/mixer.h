#pragma once

#include <cstdint>

namespace fuseproof {

/// SplitMix64, for the searches that need noise and must still give the same plan on every machine.
class Mixer {
 public:
  static uint64_t hash(uint64_t x) {
    x += kStep;
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }

  size_t below(size_t count) { return hash(state_ += kStep) % count; }

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15U;
  uint64_t state_ = 0;
};

}  // namespace fuseproof
