#pragma once

// A profile says what an external compiler's arithmetic may do beyond what ours may. Each relaxation only widens a
// bound that the strict rules gave, and our compiler is allowed none.

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string_view>

namespace fuseproof::reference {

/// relaxations.h lists them.
enum class Relaxation : uint8_t;

std::string_view name_of(Relaxation relaxation);
std::optional<Relaxation> relaxation_named(std::string_view name);

struct Profile {
  std::set<Relaxation> relaxations;
  /// How many standard deviations the roundings of one long sum may add up to. Only sampling sets it, since only the
  /// default, which is the worst case, is sound.
  double spreads = std::numeric_limits<double>::infinity();

  bool allows(Relaxation relaxation) const { return relaxations.contains(relaxation); }
  auto operator<=>(const Profile&) const = default;
};

}  // namespace fuseproof::reference
