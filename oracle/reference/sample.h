#pragma once

#include <array>
#include <bit>
#include <vector>

#include "oracle/reference/element.h"
#include "oracle/reference/random.h"

namespace fuseproof::reference {

/// The memory of one noisy run (sampling.h). An element holds the bound that its own statement allows, given the
/// numbers that this run drew for the operands. A storage that the run does not hold is as the reference has it.
class Sample {
 public:
  struct Range {
    double low = 0;
    double high = 0;
  };

  /// Equal elements that were computed alike have the same error, and those errors add up. Elements that are equal by
  /// chance have different errors, which break their tie. A run cannot tell which it has, so it assumes one kind.
  enum class Ties : uint8_t { Kept, Broken };

  /// A fused kernel may skip every rounding to 16 bits along a chain, which a coin at each step would hardly ever do.
  enum class Roundings : uint8_t { ByChance, Skipped };

  Sample(uint64_t seed, Ties ties, Roundings roundings) : random_(seed), ties_(ties), roundings_(roundings) {}

  bool holds(size_t storage) const { return storage < storages_.size() && !storages_[storage].empty(); }

  std::vector<Range>& ranges_of(size_t storage) {
    if (storage >= storages_.size()) storages_.resize(storage + 1);
    return storages_[storage];
  }

  /// Gives the reference's element this run's bound.
  void restore(size_t storage, int64_t offset, Element& element) const {
    const Range& range = storages_[storage][static_cast<size_t>(offset)];
    element.low = range.low;
    element.high = range.high;
  }

  void next_statement() {
    salt_ = random_.next();
    draws_ = 0;
    had_choice_ = false;
  }

  /// Takes each element to one end of its bound. Each `use` in a statement draws anew, since one may take the value
  /// from a register and the next from memory, where it was rounded.
  void draw(std::vector<Element>& row, size_t use) {
    const uint64_t salt = Random(salt_ + use).next();
    for (Element& element : row) {
      if (element.is_wild()) continue;
      // The coin indexes the ends, since no processor can predict a branch on it.
      const std::array ends = {std::bit_cast<uint64_t>(element.low), std::bit_cast<uint64_t>(element.high)};
      const uint64_t key = ends[0] + std::rotl(ends[1], 32);
      const uint64_t coin = ties_ == Ties::Kept ? Random(salt ^ key).next() : random_.next();
      const bool avoids_one = roundings_ == Roundings::Skipped && fits_16_bits(ends[0]) != fits_16_bits(ends[1]);
      element = Element::of_real(std::bit_cast<double>(ends[avoids_one ? uint64_t{fits_16_bits(ends[0])} : coin % 2]));
      had_choice_ |= ends[0] != ends[1];
      ++draws_;
    }
  }

  /// Says whether this statement drew an element that has more than one possible value.
  bool had_choice() const { return had_choice_; }

  /// Passes over a statement that `other` ran, so that later ones draw the same as if this run had computed it.
  void skip_statement(const Sample& other) {
    next_statement();
    if (ties_ == Ties::Broken) random_.discard(other.draws_);
  }

 private:
  /// Whether the double has at most the 11 digits of an f16.
  static bool fits_16_bits(uint64_t bits) { return std::countr_zero(bits) >= 42; }

  std::vector<std::vector<Range>> storages_;
  Random random_;
  Ties ties_;
  Roundings roundings_;
  uint64_t salt_ = 0;
  uint64_t draws_ = 0;
  bool had_choice_ = false;
};

}  // namespace fuseproof::reference
