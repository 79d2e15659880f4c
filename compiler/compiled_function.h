#pragma once

#include <deque>

#include "compiler/pipeline.h"

namespace fuseproof {

/// A graph with the compilations that its calls have needed so far.
class CompiledFunction {
 public:
  /// The graph must outlive this object.
  CompiledFunction(const Function& graph, Options options) : graph_(graph), options_(std::move(options)) {}

  /// Compiles again unless an earlier call had the same dtypes, shapes, strides, storage offsets, storage sizes and
  /// sharing. Every storage starts on a 256-byte boundary, so the offsets are also the guard on alignment.
  const Compilation& for_call(const Signature& signature);

  size_t compilations() const { return cache_.size(); }

 private:
  const Function& graph_;
  Options options_;
  std::deque<Compilation> cache_;
};

}  // namespace fuseproof
