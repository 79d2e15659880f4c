#pragma once

#include <cstdint>
#include <string>

namespace fuseproof::cuda {

/// `Report` is what ptxas says of each kernel: its registers, spills and shared memory.
enum class Code : uint8_t { Ptx, Cubin, Report };

/// The least compute capability that has the bf16 conversion which the kernels use.
inline constexpr int kOldestArchitecture = 80;

/// Compiles CUDA C++ for a compute capability such as 90. NVRTC is loaded on first use and needs no GPU; where it is
/// missing the answer is "unsupported".
std::string compile_with_nvrtc(const std::string& source, int architecture, Code code);

/// "13.0"
std::string nvrtc_version();

}  // namespace fuseproof::cuda
