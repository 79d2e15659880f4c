#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/options.h"
#include "compiler/plan/call.h"
#include "compiler/types/infer.h"

namespace fuseproof {

/// A graph that is specialised to one signature. Every pass works on one.
struct TypedGraph {
  Function function;
  Signature signature;
  TypeTable types;
};

/// A rewrite that was made, or why one was refused.
struct Remark {
  Pass pass{};
  int line = 0;
  bool was_made = false;
  std::string text;
};

/// This goes with a graph through the pipeline. Remarks are always recorded, so showing them changes no decision.
struct Context {
  const Options& options;
  std::vector<Remark> remarks = {};
  std::map<ValueId, Tier> pins = {};  ///< A pinned value is stored in its tier, and its users read it from there.

  template <class... Args>
  void made(Pass pass, int line, fmt::format_string<Args...> format, Args&&... args) {
    remarks.push_back({pass, line, true, fmt::format(format, std::forward<Args>(args)...)});
  }

  template <class... Args>
  void refused(Pass pass, int line, fmt::format_string<Args...> format, Args&&... args) {
    remarks.push_back({pass, line, false, fmt::format(format, std::forward<Args>(args)...)});
  }
};

}  // namespace fuseproof
