#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fuseproof::fuzz {

/// The command that builds CUDA text for the host: $FUSEPROOF_CXX, else the first C++ compiler on the PATH.
std::string host_compiler_description();

struct HostImage {
  std::string library;  ///< The bytes of a shared library.
  int64_t member = 0;   ///< It may hold several sources. The kernel NAME of this one is `launch_mMEMBER_NAME`.
};

HostImage build_for_host(const std::string& source);

/// Builds the sources as one library, since starting the compiler and reading the prelude take longer than most kernels
/// do. It is not optimised. Until the next call, `build_for_host` answers from it. If it does not build, each source is
/// left to fail alone.
void build_ahead_for_host(const std::vector<std::string>& sources);

}  // namespace fuseproof::fuzz
