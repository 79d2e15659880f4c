#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuseproof {

/// An enumerator as the command line spells it.
template <class Enum>
struct Named {
  Enum value;
  std::string_view name;
  std::string_view meaning = {};
};

/// The table need not be in the order of the enum.
template <class Enum, size_t N>
constexpr std::string_view name_in(const std::array<Named<Enum>, N>& table, Enum value) {
  for (const Named<Enum>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return {};
}

template <class Enum, size_t N>
constexpr std::optional<Enum> value_in(const std::array<Named<Enum>, N>& table, std::string_view name) {
  for (const Named<Enum>& entry : table) {
    if (entry.name == name) return entry.value;
  }
  return std::nullopt;
}

template <class Enum, size_t N>
std::vector<std::string> names_in(const std::array<Named<Enum>, N>& table) {
  std::vector<std::string> names;
  names.reserve(N);
  for (const Named<Enum>& entry : table) names.emplace_back(entry.name);
  return names;
}

}  // namespace fuseproof
