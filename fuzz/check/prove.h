// The one path from what a compiler made to the checker, whichever compiler that is.

#pragma once

#include "fuzz/cases/setup.h"
#include "oracle/checker/rewrites/rewrites.h"
#include "oracle/checker/traces/capture.h"

namespace fuseproof::fuzz {

/// What a compiler made for one call. An external one may give either part alone.
struct Compiled {
  const Function* graph = nullptr;
  const plan::Plan* plan = nullptr;
  checker::Origin origin = checker::Origin::External;
  reference::Profile profile = {};  ///< This has the relaxations of an external compiler.
};

/// Proves the graph against the program's, and the plan safe. The graph must have passed the verifier for that call.
checker::Report prove(const Program& program, size_t call, const Compiled& compiled, checker::Solver& solver);

/// Reads a graph that a compiler has printed. One that is not valid for those arguments is bad input.
Function read_compiled_graph(std::string_view text, const std::vector<TensorType>& arguments);

/// Reads a plan's JSON, and checks all that the checker presupposes of it.
plan::Plan read_plan(std::string_view json);

/// Reads a capture. The checker takes a statement to be valid, so one that the language would refuse is left without a
/// meaning.
checker::traces::Capture read_verified_capture(std::string_view json);

checker::SolverOptions solver_options(const Setup& setup, const std::filesystem::path& dump_folder);

}  // namespace fuseproof::fuzz
