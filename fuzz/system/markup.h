#pragma once

#include <string>
#include <string_view>

namespace fuseproof::fuzz {

/// Escapes text for use in an attribute or as content, in XML or HTML.
std::string escaped(std::string_view text);

}  // namespace fuseproof::fuzz
