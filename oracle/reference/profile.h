#pragma once

// A profile says what an external compiler's arithmetic may do beyond what ours may. Each relaxation only widens a
// bound that the strict rules gave, and our compiler is allowed none. docs/numerics.md gives the evidence for each.

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string_view>

namespace fuseproof::reference {

enum class Relaxation : uint8_t {
  NarrowAccumulation,
  NarrowSteps,
  RoundedScalars,
  UncastMeans,
  DroppedCasts,
  Reciprocals,
  LooseFunctions,
  ShiftedMoments,
  RoundedQuotients,
  UnsignedZeros,
  UnseenSharing,
  VectorForms,
  NarrowScans,
  InvertedDivisors,
  ApproximateDivision,
  LateScales,
  FoldedConstants,
  NarrowProducts,
  FusedBiases,
};

inline constexpr std::array<std::string_view, 19> kRelaxationNames = {
    "narrow-accumulation", "narrow-steps",     "rounded-scalars", "uncast-means",      "dropped-casts",
    "reciprocals",         "loose-functions",  "shifted-moments", "rounded-quotients", "unsigned-zeros",
    "unseen-sharing",      "vector-forms",     "narrow-scans",    "inverted-divisors", "approximate-division",
    "late-scales",         "folded-constants", "narrow-products", "fused-biases"};

constexpr std::string_view name_of(Relaxation relaxation) {
  return kRelaxationNames.at(static_cast<size_t>(relaxation));
}

inline std::optional<Relaxation> relaxation_named(std::string_view name) {
  const auto* found = std::ranges::find(kRelaxationNames, name);
  if (found == kRelaxationNames.end()) return std::nullopt;
  return static_cast<Relaxation>(found - kRelaxationNames.begin());
}

struct Profile {
  std::set<Relaxation> relaxations;
  /// How many standard deviations the roundings of one long sum may add up to. Only sampling sets it, since only the
  /// default, which is the worst case, is sound.
  double spreads = std::numeric_limits<double>::infinity();

  bool allows(Relaxation relaxation) const { return relaxations.contains(relaxation); }
  auto operator<=>(const Profile&) const = default;
};

}  // namespace fuseproof::reference
