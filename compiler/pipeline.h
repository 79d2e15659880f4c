#pragma once

#include <functional>
#include <string_view>

#include "compiler/context.h"
#include "compiler/plan/plan.h"
#include "compiler/plan/printer.h"

namespace fuseproof {

struct Compilation {
  TypedGraph optimised;  ///< This is the graph after the optimising passes. Custom operators are still calls.
  TypedGraph lowered;    ///< The plan's steps compute this graph, in the order of its statements.
  plan::Plan plan;
  std::vector<Remark> remarks;
  plan::KernelNotes notes;
  int64_t live_bytes = 0;  ///< The arena needs this many at once, so no packing can be smaller.
};

/// An observer is shown the graph after each pass.
using PassObserver = std::function<void(std::string_view pass, const Function& graph)>;

/// Compiles a graph for calls with one signature.
Compilation compile(const Function& graph, const Signature& signature, const Options& options = {},
                    const PassObserver& observer = {});

}  // namespace fuseproof
