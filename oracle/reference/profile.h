#pragma once

// What an outside compiler's arithmetic may do beyond what ours may. Each relaxation only widens a bound that the
// strict rules gave, so ours, which has none, cannot be touched by them. Each has a reproducer in corpus/relaxations.

#include <algorithm>
#include <array>
#include <cstdint>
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
};

inline constexpr std::array<std::string_view, 11> kRelaxationNames = {
    "narrow-accumulation", "narrow-steps",    "rounded-scalars",   "uncast-means",   "dropped-casts", "reciprocals",
    "loose-functions",     "shifted-moments", "rounded-quotients", "unsigned-zeros", "unseen-sharing"};

inline std::optional<Relaxation> relaxation_named(std::string_view name) {
  const auto* found = std::ranges::find(kRelaxationNames, name);
  if (found == kRelaxationNames.end()) return std::nullopt;
  return static_cast<Relaxation>(found - kRelaxationNames.begin());
}

struct Profile {
  std::set<Relaxation> relaxations;

  bool allows(Relaxation relaxation) const { return relaxations.contains(relaxation); }
  auto operator<=>(const Profile&) const = default;
};

}  // namespace fuseproof::reference
