#pragma once

#include <string>

namespace fuseproof::fuzz {

/// The command that builds CUDA text for the host: $FUSEPROOF_CXX, else the first C++ compiler on the PATH.
std::string host_compiler_description();

/// The bytes of a shared library that holds the kernels, each with a `launch_NAME` entry point.
std::string build_for_host(const std::string& source);

}  // namespace fuseproof::fuzz
