#pragma once

#include <array>
#include <string_view>

namespace fuseproof::plan {

/// How the JSON form spells each enumerator, in the order of the enums.
inline constexpr std::array<std::string_view, 4> kSpaceKindNames = {"input", "output", "arena", "constant"};
inline constexpr std::array<std::string_view, 4> kBufferKindNames = {"read", "write", "shared", "local"};

}  // namespace fuseproof::plan
