#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/corpus/corpus.h"

namespace fuseproof::cli {

enum class ExitStatus : uint8_t { Fine = 0, Finding = 1, BadInput = 2, Unknown = 3 };

inline ExitStatus status_of(bool has_finding, bool is_unknown) {
  if (has_finding) return ExitStatus::Finding;
  return is_unknown ? ExitStatus::Unknown : ExitStatus::Fine;
}

enum class Stage : uint8_t { Statistics, Graph, Lowered, Kernels, Plan, Cuda, Ptx, Resources, Torch };

inline constexpr auto kStages = std::to_array<Named<Stage>>({
    {Stage::Graph, "graph", "the graph after the optimising passes"},
    {Stage::Lowered, "lowered", "the graph that the kernels compute"},
    {Stage::Kernels, "kernels", "the loop nests"},
    {Stage::Plan, "plan", "the plan as JSON"},
    {Stage::Cuda, "cuda", "CUDA C++"},
    {Stage::Ptx, "ptx", "NVRTC's PTX"},
    {Stage::Resources, "resources", "NVRTC's report of each kernel's registers, spills and shared memory"},
    {Stage::Torch, "torch", "a script that holds torch.compile to eager PyTorch on this case"},
});

/// The command line. Each command reads the parts that it has flags for.
struct Request {
  std::string path;
  std::string text;   ///< Of that file.
  std::string flags;  ///< Those of fuzz::setup_flags(), each after a space.
  bool json = false;
  fuzz::BackendKind backend = fuzz::BackendKind::Sim;
  Stage emit = Stage::Figures;
  bool explain = false;
  int architecture = 90;
  std::filesystem::path dump_folder;
  std::filesystem::path output;  ///< A file for the reduced case, JUnit XML, a picture or a packing.
  std::optional<int64_t> capacity;
  fuzz::Seconds pack_time{45};
  std::string module;
  std::vector<std::filesystem::path> folders;
  fuzz::CampaignSettings settings;
  std::optional<int64_t> max_unknown;
  std::optional<int64_t> batch;
  std::optional<int64_t> jobs;
  bool allows_skipped = false;
  std::optional<fuzz::Focus> focus;
  fuzz::Addition addition;

  /// The options that the file carries, and then those of the command line.
  fuzz::Setup setup() const { return fuzz::setup_of(text, flags); }

  checker::Solver solver() const {
    return checker::Solver({.always_z3 = setup().always_z3, .dump_folder = dump_folder});
  }
};

// program_commands.cpp
ExitStatus run_command(const Request& request);
ExitStatus compile_command(const Request& request);

ExitStatus check_command(const Request& request);

// verify_command.cpp
ExitStatus verify_command(const Request& request);

// pack_command.cpp
ExitStatus pack_command(const Request& request);

// fuzz_commands.cpp
ExitStatus gen_command(const Request& request);
ExitStatus fuzz_command(const Request& request);
ExitStatus merge_command(const Request& request);
ExitStatus faults_command(const Request& request);

// case_commands.cpp
ExitStatus reduce_command(const Request& request);
ExitStatus replay_command(const Request& request);
ExitStatus add_command(const Request& request);

}  // namespace fuseproof::cli
