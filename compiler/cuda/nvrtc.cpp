#include "compiler/cuda/nvrtc.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <sstream>
#include <vector>

#include "compiler/cuda/search_path.h"
#include "compiler/cuda/shared_library.h"
#include "compiler/ir/error.h"

namespace fuseproof::cuda {
namespace {

using Program = void*;

struct Nvrtc {
  const char* (*get_error_string)(int);
  int (*version)(int*, int*);
  int (*create_program)(Program*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy_program)(Program*);
  int (*compile_program)(Program, int, const char* const*);
  struct Output {
    int (*size)(Program, size_t*);
    int (*get)(Program, char*);
  } log, ptx, cubin;

  void check(int result, std::string_view what) const {
    if (result != 0) execution_error("NVRTC could not {}: {}", what, get_error_string(result));
  }

  std::string fetch(Program program, const Output& output) const {
    size_t size = 0;
    check(output.size(program, &size), "size its output");
    std::string text(size, '\0');
    check(output.get(program, text.data()), "hand over its output");
    return text;
  }
};

std::vector<std::string> library_candidates() {
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable)) folders.push_back(std::string(home) + "/lib64/");
  }
  folders.emplace_back();
  if (const std::optional<std::filesystem::path> nvcc = find_on_path("nvcc")) {
    for (const char* name : {"../lib64/", "../lib/"}) folders.push_back(canonical(*nvcc).parent_path() / name);
  }
  folders.emplace_back("/usr/local/cuda/lib64/");
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}) candidates.push_back(folder + name);
  }
  return candidates;
}

const Nvrtc& nvrtc() {
  static const Nvrtc loaded = [] {
    const auto library = SharedLibrary::open_first(library_candidates());
    if (!library)
      unsupported(
          {}, "NVRTC was not found; install the CUDA Toolkit or set CUDA_HOME, or use sim, cuda-host or --emit cuda");
    Nvrtc api{};
    library->bind(api.get_error_string, "nvrtcGetErrorString");
    library->bind(api.version, "nvrtcVersion");
    library->bind(api.create_program, "nvrtcCreateProgram");
    library->bind(api.destroy_program, "nvrtcDestroyProgram");
    library->bind(api.compile_program, "nvrtcCompileProgram");
    library->bind(api.log.size, "nvrtcGetProgramLogSize");
    library->bind(api.log.get, "nvrtcGetProgramLog");
    library->bind(api.ptx.size, "nvrtcGetPTXSize");
    library->bind(api.ptx.get, "nvrtcGetPTX");
    library->bind(api.cubin.size, "nvrtcGetCUBINSize");
    library->bind(api.cubin.get, "nvrtcGetCUBIN");
    return api;
  }();
  return loaded;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

std::string compile_with_nvrtc(const std::string& source, int architecture, Code code) {
  const Nvrtc& api = nvrtc();
  const std::string target =
      fmt::format("--gpu-architecture={}_{}", code == Code::Ptx ? "compute" : "sm", architecture);
  // These are NVRTC's defaults. They are spelled out because the error bounds depend on them.
  std::vector<const char*> options = {target.c_str(),    "--std=c++17",      "--ftz=false",
                                      "--prec-div=true", "--prec-sqrt=true", "--fmad=true"};
  if (code == Code::Report) options.push_back("--ptxas-options=--verbose");
  Program program = nullptr;
  api.check(api.create_program(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr), "start");
  std::string output;
  try {
    if (const int result = api.compile_program(program, static_cast<int>(options.size()), options.data());
        result != 0) {
      execution_error("NVRTC refused the kernels ({}):\n{}", api.get_error_string(result),
                      without_terminator(api.fetch(program, api.log)));
    }
    output = code == Code::Cubin ? api.fetch(program, api.cubin)
                                 : without_terminator(api.fetch(program, code == Code::Ptx ? api.ptx : api.log));
  } catch (const Error&) {
    api.check(api.destroy_program(&program), "finish");
    throw;
  }
  api.check(api.destroy_program(&program), "finish");
  return output;
}

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  nvrtc().check(nvrtc().version(&major, &minor), "tell its version");
  return fmt::format("{}.{}", major, minor);
}

}  // namespace fuseproof::cuda
