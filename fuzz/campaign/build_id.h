#pragma once

#include <string>

namespace fuseproof::fuzz {

/// The linker's hash of this program, in hexadecimal. It changes when the code does.
std::string build_id();

}  // namespace fuseproof::fuzz
