#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fuseproof {

/// Device memory is DRAM and a small fast tier.
enum class Tier : uint8_t { Dram, L1 };

inline constexpr std::array kTiers = {Tier::Dram, Tier::L1};
inline constexpr std::array<std::string_view, 2> kTierNames = {"dram", "l1"};

constexpr std::string_view name_of(Tier tier) { return kTierNames.at(static_cast<size_t>(tier)); }

}  // namespace fuseproof
