// Each command, with the options that it has. main.cpp fills these in, and a command's verdict is its exit status.

#pragma once

#include <variant>

#include "cli/input.h"
#include "fuzz/campaign/campaign.h"
#include "fuzz/corpus/corpus.h"

namespace fuseproof::cli {

/// What the commands that take cases have in common. Their flags apply on top of those that a case carries.
struct CaseOptions {
  fuzz::Flags flags;
  bool json = false;
};

struct RunOptions : CaseOptions {
  fuzz::BackendKind backend = fuzz::BackendKind::Sim;
};
Verdict run_command(const SourceFile& file, const RunOptions& options);

/// What `compile` prints.
enum class Form : uint8_t {
  Statistics,
  Graph,
  Lowered,
  Kernels,
  Plan,
  Cuda,
  Ptx,
  Resources,
  Functional,
  Onnx,
  OnnxText
};

inline constexpr auto kForms = std::to_array<Named<Form>>({
    {Form::Graph, "graph", "the graph after the optimising passes"},
    {Form::Lowered, "lowered", "the graph that the kernels compute"},
    {Form::Kernels, "kernels", "the loop nests"},
    {Form::Plan, "plan", "the plan as JSON"},
    {Form::Cuda, "cuda", "CUDA C++"},
    {Form::Ptx, "ptx", "NVRTC's PTX"},
    {Form::Resources, "resources", "NVRTC's report of each kernel's registers, spills and shared memory"},
    {Form::Functional, "functional", "the first call without views or writes, proved against the program"},
    {Form::Onnx, "onnx", "that form as an ONNX model"},
    {Form::OnnxText, "onnxtxt", "the same model in ONNX's textual syntax"},
});

/// A packaged target stands for the script that its worker writes.
using Emitted = std::variant<Form, const fuzz::PackagedTarget*>;

struct CompileOptions : CaseOptions {
  Emitted emit = Form::Statistics;
  bool explain = false;
  int architecture = 90;
};
Verdict compile_command(const SourceFile& file, const CompileOptions& options);

struct CheckOptions : CaseOptions {
  fuzz::Limits limits;
  std::filesystem::path dump_folder;
};
Verdict check_command(const SourceFile& file, const CheckOptions& options);

struct VerifyOptions : CaseOptions {
  fuzz::Limits limits;
  std::filesystem::path dump_folder;
  std::filesystem::path picture;
  std::optional<int64_t> capacity;
  std::string module;
};
/// For an XLA dump the file is a folder, and has no text.
Verdict verify_command(const SourceFile& file, const VerifyOptions& options);

struct ReduceOptions : CaseOptions {
  std::filesystem::path output;
  fuzz::Seconds time = fuzz::CampaignSettings{}.reduce_time;
  fuzz::Limits limits;
};
Verdict reduce_command(const SourceFile& file, const ReduceOptions& options);

struct PackOptions {
  bool json = false;
  std::filesystem::path output;
  std::optional<int64_t> capacity;
  fuzz::Seconds time{45};
};
Verdict pack_command(const SourceFile& file, const PackOptions& options);

/// What the commands that make programs have in common.
struct GeneratorOptions {
  bool json = false;
  fuzz::Flags flags;
  uint64_t seed = 1;
  std::optional<int64_t> statements;
  std::optional<int64_t> elements;
  std::optional<fuzz::Focus> focus;  ///< The target's cost decides it if the user does not.
  std::filesystem::path splice;
};
/// The file, if it has a path, is an input of libFuzzer.
Verdict gen_command(const SourceFile& bytes, const GeneratorOptions& options);

struct FuzzOptions : GeneratorOptions {
  fuzz::CampaignSettings campaign;  ///< The command fills in the parts whose defaults depend on the target.
  std::optional<int64_t> batch;
  std::optional<int64_t> jobs;
  std::optional<int64_t> max_unknown;
};
Verdict fuzz_command(const FuzzOptions& options);

struct MergeOptions {
  bool json = false;
  std::vector<std::filesystem::path> folders;
  fuzz::CampaignSettings campaign;  ///< Only its folder and its known findings are used.
  std::optional<int64_t> max_unknown;
};
Verdict merge_command(const MergeOptions& options);

struct ReplayOptions : CaseOptions {
  std::vector<std::filesystem::path> paths = {"corpus"};
  std::filesystem::path junit;
  bool allows_skipped = false;
  std::optional<int64_t> jobs;
  fuzz::Limits limits;
};
Verdict replay_command(const ReplayOptions& options);

struct AddOptions : fuzz::Addition {
  bool json = false;
};
Verdict add_command(const AddOptions& options);

struct WatchOptions {
  std::vector<std::string> program;  ///< A script or a module, and its arguments.
  bool is_module = false;
  bool skips_proofs = false;
  int64_t calls = 4;
  std::filesystem::path out;
  std::filesystem::path repro_folder;
};
/// It returns only by throwing.
Verdict watch_command(const WatchOptions& options);

struct FaultsOptions {
  bool json = false;
};
Verdict faults_command(const FaultsOptions& options);

}  // namespace fuseproof::cli
