// Runs the cases of corpus/conformance in one process. The GPU bundle ships it, so it needs no Python.
//
//   fuseproof_conformance MODE FILE [--every N]
//
// MODE is a back end, `verify` or `nvrtc`. It exits 77, CTest's "skipped", where the machine lacks what MODE needs.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

#include "compiler/cuda/emit.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/ir/parser.h"
#include "compiler/pipeline.h"
#include "compiler/runtime/image_cache.h"
#include "compiler/types/verifier.h"
#include "fuzz/builtin/builtin_target.h"

namespace fuseproof {
namespace {

using Json = nlohmann::json;
using Failure = std::optional<std::string>;
using Check = std::function<Failure(const Program&, const Json&)>;

constexpr int kSkipped = 77;

/// PyTorch's results come with no bounds, so these cases have a tolerance, set by the narrowest float that they name.
double tolerance_of(const Json& test) {
  const std::string text = test.at("program");
  if (test.value("exact", false)) return 0;
  if (text.find("bf16") != std::string::npos) return 2e-2;
  return text.find("f16") != std::string::npos ? 4e-3 : 1e-5;
}

bool agrees(const Json& want, reference::Scalar got, DType dtype, double tolerance) {
  if (!is_float(dtype)) return dtype == DType::Bool ? want == (got.integer != 0) : want == got.integer;
  if (!std::isfinite(got.real) || want.is_string())
    return want == (std::isnan(got.real) ? "nan" : fmt::format("{}", got.real));
  const double real = want;
  return std::abs(got.real - real) <= tolerance * (1 + std::abs(real)) &&
         (tolerance > 0 || std::signbit(got.real) == std::signbit(real));
}

Failure difference(const Json& test, CallData result) {
  std::vector<Json> wanted = test.at("expected").at("inputs");
  for (const Json& output : test.at("expected").at("outputs")) wanted.push_back(output);
  std::vector<TensorRef> tensors = result.inputs;
  tensors.insert(tensors.end(), result.outputs.begin(), result.outputs.end());
  std::vector<size_t> storages = reference::storage_numbers(result);
  for (const Json& printed : test.at("expected").value("printed", Json::array())) wanted.push_back(printed);
  for (const auto& [storage, offset, type] : result.printed) {
    storages.push_back(result.storages.size());
    tensors.push_back({result.storages.size(), offset, type});
    result.storages.push_back(storage);
  }
  if (wanted.size() != tensors.size()) return "the number of tensors differs";
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorType& type = tensors[i].type;
    const Json& want = wanted[i];
    if (want.at("dtype") != std::string(name_of(type.dtype)) || want.at("shape") != type.shape ||
        want.value("storage", storages[i]) != storages[i]) {
      return fmt::format("tensor {} is {} in storage {}", i, to_string(type), storages[i]);
    }
    const std::vector<reference::Scalar> values = reference::elements_of(result, tensors[i]);
    for (size_t at = 0; at < values.size(); ++at) {
      if (agrees(want.at("values").at(at), values[at], type.dtype, tolerance_of(test))) continue;
      return fmt::format("element {} of tensor {} is not {}", at, i, want.at("values").at(at).dump());
    }
  }
  return std::nullopt;
}

Check check_for(std::string_view mode) {
  if (mode == "verify") {
    return [solver = std::make_shared<checker::Solver>()](const Program& program, const Json& /*test*/) -> Failure {
      const checker::Report report = fuzz::prove_program(program, {}, *solver);
      if (report.verdict == Verdict::Pass) return std::nullopt;
      return report.witness ? fuzz::describe(*report.witness) : report.unknown_because;
    };
  }
  if (mode == "nvrtc") {
    fmt::print("NVRTC {}\n", cuda::nvrtc_version());
    return [](const Program& program, const Json& /*test*/) -> Failure {
      const std::string source = cuda::emit_source(compile(program.graph, reference::signature_of(program, 0)).plan);
      const auto builds = [&](int architecture) {
        return cuda::compile_with_nvrtc(source, architecture, cuda::Code::Cubin).starts_with("\177ELF");
      };
      return builds(80) && builds(90) ? std::nullopt : Failure("NVRTC gave no cubin");
    };
  }
  const auto* named = std::ranges::find(fuzz::kBackends, mode, &Named<fuzz::BackendKind>::name);
  if (named == fuzz::kBackends.end()) bad_input({}, "unknown mode '{}'", mode);
  return [backend = std::make_shared<fuzz::Backend>(named->value, runtime::default_cache_folder())](
             const Program& program, const Json& test) {
    return difference(test, fuzz::run_first_call(program, {}, *backend));
  };
}

int run(const std::vector<std::string>& words) {
  if (words.size() < 2) bad_input({}, "usage: fuseproof_conformance MODE FILE [--every N] ");
  const auto every_flag = std::ranges::find(words, "--every");
  const int every = words.end() - every_flag > 1 ? std::max(std::stoi(every_flag[1]), 1) : 1;

  const Check check = check_for(words[0]);

  int passed = 0;
  int failed = 0;

  std::ifstream file(words[1]);
  std::string line;
  for (int number = 0; std::getline(file, line); ++number) {
    if (number % every != 0) continue;
    const Json test = Json::parse(line);
    Failure failure;
    try {
      const Program program = parse_program(test.at("program").get<std::string>());
      verify_program(program);
      failure = check(program, test);
    } catch (const Error& error) {
      failure = fmt::format("line {}: {}", error.loc().line, error.what());
    }
    ++(failure ? failed : passed);
    if (failure) fmt::print("{}: {}\n", test.at("name").get<std::string>(), *failure);
  }
  fmt::print("{}: {} passed, {} failed\n", words[0], passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace
}  // namespace fuseproof

int main(int argc, char** argv) {
  try {
    return fuseproof::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const fuseproof::Error*>(&error);
    const bool is_missing = ours != nullptr && ours->kind() == fuseproof::ErrorKind::Unsupported;
    std::fprintf(stderr, "%s: %s\n", is_missing ? "skipped" : "error", error.what());
    return is_missing ? fuseproof::kSkipped : 2;
  }
}
