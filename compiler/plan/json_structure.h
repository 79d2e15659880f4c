#pragma once

#include <string_view>

namespace fuseproof::plan {

/// Reports JSON that nests too deep to be read, or that has a key twice in one object, of which a parser would drop one
/// without a word. `root` starts the path in the message. Syntax errors are left to the parser.
void require_plain_structure(std::string_view text, std::string_view root);

}  // namespace fuseproof::plan
