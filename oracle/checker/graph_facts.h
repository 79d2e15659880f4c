// What a plan's graph says about storage, worked out with the reference's own rules for views and dtypes.
//
// Each write gives a storage a new version, as in SSA form. The plan format links a value to its version, and a branch
// or loop to its statement, by the names of compiler/plan/value_names.h. Those are resolved here, once.

#pragma once

#include <map>

#include "compiler/plan/plan.h"
#include "oracle/reference/layout.h"

namespace fuseproof::checker {

enum class VersionId : uint32_t {};

struct Version {
  enum class Kind : uint8_t {
    OfStorage,
    Literal,  ///< It holds the numbers of a `tensor(...)` statement.
    Scratch,  ///< The graph does not have it, so it can only carry partial results from one step to the next.
  };

  Kind kind = Kind::OfStorage;
  std::string name;
  StorageType type = {};
  /// This statement computes or writes it. Arguments, counters, phis and `empty` have none.
  const Node* node = nullptr;
  std::map<ValueId, VersionId> operands = {};  ///< Each operand of that statement sees one version.
  std::optional<VersionId> literal = {};
};

/// What an `if` or `for` must become in the plan.
struct ControlFacts {
  const Node* node = nullptr;
  VersionId condition_or_counter{};
  /// Each is (result, then, else) for a branch, and (result, initial, next, param) for a loop.
  std::vector<std::vector<VersionId>> phis = {};
};

/// The blocks that a statement stands in, from the outermost: each a control statement, and which of its blocks.
using Nesting = std::vector<std::pair<const Node*, size_t>>;

/// A tensor that the host looks at.
struct Observed {
  VersionId version{};
  reference::Tensor tensor;
  std::optional<VersionId> flag = {};  ///< A choice of result is taken if this is true.
  Nesting nesting = {};                ///< A `print` stands in these blocks.
};

struct GraphFacts {
  reference::Tensors tensors;
  IdVector<VersionId, Version> versions;
  IdVector<plan::ValueId, VersionId> of_value;
  std::map<std::string, ControlFacts> controls;  ///< The key is the name that the plan must give it.
  std::vector<VersionId> arguments;              ///< Each parameter sees one of these at entry.
  std::vector<std::vector<Observed>> results;
  std::vector<Observed> prints;
  std::vector<VersionId> final_inputs;

  bool is_scratch(plan::ValueId value) const { return versions[of_value[value]].kind == Version::Kind::Scratch; }
};

/// Answers "unsupported" for a graph that still yields values or writes by anything but `copy_` and the scatters.
GraphFacts derive_facts(const Function& graph, const plan::Plan& plan);

}  // namespace fuseproof::checker
