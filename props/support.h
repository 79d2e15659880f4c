#pragma once

#include <functional>
#include <string>

#include "compiler/pipeline.h"
#include "compiler/reports/statistics.h"
#include "fuzz/builtin/builtin_target.h"
#include "fuzz/generate/generator.h"
#include "fuzz/harness/harness.h"

namespace fuseproof::test {

/// Parsed and verified.
Program program_of(const std::string& text);
Compilation compile_text(const std::string& text, const Options& options = {});
fuzz::Outcome check_text(const std::string& text, const Options& options = {},
                         fuzz::BackendKind target = fuzz::BackendKind::Sim);

/// The graph after the optimising passes.
std::string graph_after_passes(const std::string& text);

/// Also checks the program, so that no decision passes by being wrong.
Statistics checked_statistics(const std::string& text, const Options& options = {});

fuzz::Case case_of(uint64_t seed);
plan::Plan plan_of(const fuzz::Case& drawn);

/// "line:column: cause", or "" if it throws no error of that kind.
std::string error_of(ErrorKind kind, const std::function<void()>& action);

/// Every step in text order, for a test to look at or to damage.
std::vector<plan::Step*> steps_of(plan::Plan& plan);

/// Every body of a kernel, the outermost first.
std::vector<kernel::Body*> bodies_of(kernel::Kernel& kernel);

/// The step's kernel, which it must have.
kernel::Kernel& kernel_of(plan::Step& step);

template <class Statement>
std::vector<Statement*> statements_of(kernel::Kernel& kernel) {
  std::vector<Statement*> found;
  for (kernel::Body* body : bodies_of(kernel)) {
    for (kernel::Statement& statement : *body) {
      if (auto* match = std::get_if<Statement>(&statement.content)) found.push_back(match);
    }
  }
  return found;
}

/// The plan with each barrier left out in turn.
std::vector<plan::Plan> without_each_barrier(const plan::Plan& plan);

/// A fresh folder that is removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// The workload of the README: relu(x * w + b), summed along its rows and cast to f16.
std::string row_sum_program(int64_t size);

}  // namespace fuseproof::test
