// The claims about a function's results.
//
// A result that is one of two tensors would keep two path states apart until the exit, and ten such results a thousand.
// So each is *bound* as soon as both graphs have settled which tensor it is, and *discharged* once nothing can reach
// its storage any more:
//
//   %r = if %c { yield %a } else { yield %b }     two path states bind result 0: one to %a, the other to %b
//   add_(%a, 1)                                   this is the last use of %a and %b
//   if %d { ... }                                 each claims its binding's contents and drops it, and they merge
//   return %r
//
// Two results can share a storage only while both are bound, so that is when sharing is compared.

#pragma once

#include <set>

#include "oracle/checker/rewrites/claims.h"
#include "oracle/checker/rewrites/path_states.h"

namespace fuseproof::checker {

/// Says how one graph derives its results. The views and `either`s that serve only the results read no memory but a
/// flag, so they can be *deferred*: they run when a result is bound, and not where they stand.
class ResultRecipes {
 public:
  struct Recipe {
    std::vector<const Node*> statements;  ///< They are in the order of the text.
    std::vector<ValueId> operands;        ///< These are what the statements need and do not define themselves.
    std::vector<ValueId> flags;
  };

  explicit ResultRecipes(const Function& graph);

  const std::set<const Node*>& deferred() const { return deferred_; }
  Recipe recipe_of(ValueId result) const;

 private:
  std::set<const Node*> deferred_;
  std::map<ValueId, const Node*> definitions_;  ///< This has the deferred statement that defines each value.
};

class Results {
 public:
  Results(const Both<Function>& graphs, Both<SymbolicExecutor>& executors, std::vector<std::string> input_names,
          std::vector<Claim>& claims);

  bool is_deferred(size_t side, const Node& node) const { return recipes_.at(side).deferred().contains(&node); }
  const Liveness& liveness(size_t side) const { return liveness_.at(side); }

  /// Drops the tensors that no later statement, binding or result needs.
  void drop_dead(PathState& paths, size_t side, size_t position) const;

  /// Call it only between two statements of the outermost block, when each graph has just passed its position.
  void bind_and_discharge(std::vector<PathState>& path_states, const Both<size_t>& positions);

  void claim_at_exit(std::vector<PathState>& path_states, const Contents& contents);

 private:
  /// A binding is kept among the tensors of the path state, under a value id beyond those that the graph uses.
  ValueId binding_of(size_t side, size_t result) const;
  std::optional<size_t> result_of(size_t side, ValueId value) const;

  bool is_settled(size_t result, const std::vector<PathState>& path_states, const Both<size_t>& positions) const;
  void bind(const std::vector<size_t>& results, std::vector<PathState>& path_states);
  void compare_places(const PathState& paths) const;
  void discharge(PathState& paths);
  void claim(const PathState& paths, size_t result);
  std::string name_of(size_t result) const;

  const Both<Function>& graphs_;
  Both<SymbolicExecutor>& executors_;
  std::vector<std::string> input_names_;  ///< There is one for each of the caller's storages.
  std::vector<Claim>& claims_;
  Both<ResultRecipes> recipes_;
  Both<Liveness> liveness_;
  std::vector<Both<ResultRecipes::Recipe>> by_result_;
  Both<std::map<ValueId, int>> holds_;  ///< This counts, for each value, the unbound results that need it.
  /// The key is the position at which the source has defined all that the result needs.
  std::multimap<size_t, size_t> unbound_;
};

}  // namespace fuseproof::checker
