#include "compiler/compiled_function.h"

#include <algorithm>

#include "compiler/faults/faults.h"

namespace fuseproof {

const Compilation& CompiledFunction::for_call(const Signature& signature) {
  const Planting planting(options_.fault);
  const auto found = std::ranges::find_if(cache_, [&](const Compilation& compilation) {
    const Signature& guard = compilation.lowered.signature;
    if (planted(Fault::WeakGuard)) return guard.types() == signature.types();
    return guard == signature;
  });
  return found != cache_.end() ? *found : cache_.emplace_back(compile(graph_, signature, options_));
}

}  // namespace fuseproof
