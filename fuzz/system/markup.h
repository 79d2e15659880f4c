#pragma once

#include <string>
#include <string_view>

namespace fuseproof::fuzz {

/// Fit for an attribute or for content, in XML or HTML.
std::string escaped(std::string_view text);

}  // namespace fuseproof::fuzz
