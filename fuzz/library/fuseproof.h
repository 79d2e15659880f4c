// fuseproof as a library. It is installed as <fuseproof/fuseproof.h>, and examples/own-compiler uses all of it.
// Bad input is thrown as `fuseproof::Error`.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/parser.h"
#include "compiler/ir/printer.h"
#include "compiler/types/infer.h"

namespace fuseproof {

struct PlanVerdict {
  enum class Kind : uint8_t { Safe, Unsafe, Unknown };

  Kind kind = Kind::Unknown;
  std::string explanation;  ///< Unless it is safe.
};

/// Proves a memory plan that is written in the JSON of docs/plan-format.md. One that claims nothing is `Unknown`.
PlanVerdict verify_plan(std::string_view json);

/// Rewrites a graph for one call. `types` has the type of each of its values.
using GraphRewrite = std::function<void(Function& graph, const TypeTable& types)>;

struct PassTestSettings {
  int64_t cases = 1000;
  uint64_t seed = 1;
};

struct PassTest {
  struct Counterexample {
    std::string program;  ///< Reduced, as a `.fuse` file.
    std::string explanation;
  };

  int64_t cases = 0;    ///< That were tried.
  int64_t changed = 0;  ///< Of those, the ones that the pass changed. With none, the test has shown nothing.
  std::optional<Counterexample> counterexample;
};

/// Runs the pass on generated programs, until one no longer gives its outputs, writes and sharing. That is a test
/// against the reference, and not a proof.
PassTest test_pass(const GraphRewrite& pass, const PassTestSettings& settings = {});

}  // namespace fuseproof
