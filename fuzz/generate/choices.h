#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>

#include "oracle/reference/random.h"

namespace fuseproof::fuzz {

/// The stream of choices that the generator draws from: given bytes for as long as they last, and then a seed's
/// numbers.
///
/// C++ leaves the order of a call's arguments open, so two draws must never be arguments of one call. Braced lists are
/// ordered.
class Choices {
 public:
  explicit Choices(uint64_t seed, std::span<const uint8_t> bytes = {}) : random_(seed), bytes_(bytes) {}

  /// Draws a number from `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    if (bytes_.empty()) return random_.integer(low, high + 1);
    uint64_t bits = 0;
    for (auto range = static_cast<uint64_t>(high - low); range != 0 && !bytes_.empty(); range >>= 8) {
      bits = (bits << 8) | bytes_.front();
      bytes_ = bytes_.subspan(1);
    }
    return low + static_cast<int64_t>(bits % (static_cast<uint64_t>(high - low) + 1));
  }
  size_t index_below(size_t count) { return static_cast<size_t>(between(0, static_cast<int64_t>(count) - 1)); }
  bool percent(int64_t chance) { return between(0, 99) < chance; }

  template <class Items>
  auto one_of(const Items& items) {
    return *std::next(std::begin(items), static_cast<ptrdiff_t>(index_below(std::size(items))));
  }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return one_of<std::initializer_list<T>>(items);
  }

 private:
  reference::Random random_;
  std::span<const uint8_t> bytes_;
};

}  // namespace fuseproof::fuzz
