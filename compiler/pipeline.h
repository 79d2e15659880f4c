#pragma once

#include <functional>
#include <string_view>

#include "compiler/context.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/printer.h"

namespace fuseproof {

struct Compilation {
  TypedGraph optimised;  ///< After the optimising passes. Custom operators are still calls.
  TypedGraph lowered;    ///< What the plan's steps compute, in the order in which they run.
  plan::Plan plan;
  std::vector<Remark> remarks;
  plan::KernelNotes notes;
  int64_t live_bytes = 0;  ///< The most that are needed at once in the arena, which no packing can beat.
};

/// Is shown the graph after each pass.
using PassObserver = std::function<void(std::string_view pass, const Function& graph)>;

/// Compiles a graph for calls with one signature.
Compilation compile(const Function& graph, const Signature& signature, const Options& options = {},
                    const PassObserver& observer = {});

}  // namespace fuseproof
