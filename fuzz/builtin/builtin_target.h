#pragma once

#include "compiler/pipeline.h"
#include "fuzz/builtin/backend.h"
#include "fuzz/check/target.h"

namespace fuseproof::fuzz {

/// Our own compiler, with one of its back ends.
class BuiltinTarget : public Target {
 public:
  /// Answers "unsupported" if this machine lacks the back end. An empty `cache_folder` means no kernel cache.
  explicit BuiltinTarget(BackendKind kind, const std::filesystem::path& cache_folder = {})
      : backend_(kind, cache_folder) {}

  Declaration declaration() const override { return {Capabilities::of_our_compiler()}; }
  std::string fingerprint() const override { return backend_.description(); }
  /// For `cuda-host` it builds all their kernels as one module.
  void prepare(std::span<const Submission> cases) override;
  std::vector<Outcome> check(std::span<const Submission> cases, checker::Solver& solver) override;

 private:
  Backend backend_;
};

/// Runs the first call, with no check but the back end's own.
CallData run_first_call(const Program& program, const Options& options, const Backend& backend);

/// The whole chain, from the source graph to the addresses. Where a rewrite is wrong, the witness names the first pass
/// after which it is.
checker::Report prove_compilation(const Program& program, size_t call, const Compilation& compilation,
                                  const Options& options, checker::Solver& solver);

/// Compiles and proves every call. Data are made only to confirm a wrong rewrite. The report is the worst of them.
checker::Report prove_program(const Program& program, const Options& options, checker::Solver& solver);

}  // namespace fuseproof::fuzz
