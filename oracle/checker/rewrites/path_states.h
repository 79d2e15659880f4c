// A path state is the state of both graphs on a set of paths along which each value names the same tensor. Within one,
// aliasing is known exactly, and only the contents of the storages are symbolic.

#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "oracle/checker/rewrites/execute.h"

namespace fuseproof::checker {

/// Holds one item for the source, and then one for the compiled graph.
template <class T>
using Both = std::array<T, 2>;

struct PathState {
  Both<SymbolicState> states;
  std::string path;  ///< This names the decisions that lead here since the last join, for a witness.

  /// Lists every content, in an order that is the same for all path states of one alias configuration.
  std::vector<ContentId*> contents();
};

/// Statements and terminators are numbered in text order. The function's `return` does not count as a use.
class Liveness {
 public:
  Liveness(const Function& function, const std::set<const Node*>& skipped);

  size_t defined_at(ValueId value) const { return defined_at_[value]; }

  size_t start_of(const Node& control) const { return spans_.at(&control).first; }
  size_t end_of(const Node& control) const { return spans_.at(&control).second; }

  /// Whether the value was defined at or before `position`, and may be used after it.
  bool is_live(ValueId value, size_t position) const {
    return defined_at_[value] <= position && last_use_[value] > position;
  }

 private:
  void number(const Node& node);
  void use(ValueId value);

  size_t next_ = 1;
  IdVector<ValueId, size_t> defined_at_;
  IdVector<ValueId, size_t> last_use_;
  std::map<const Node*, std::pair<size_t, size_t>> spans_;
  std::vector<std::pair<size_t, std::vector<ValueId>>>
      open_loops_;  ///< Each open loop has its start, and the older values that it uses.
};

/// All of a path state but its contents: which storage each tensor is in and where, and which of the compiled graph's
/// flags are constant. Path states that agree on this can be merged without losing any fact about aliasing.
using AliasConfiguration = std::vector<int64_t>;

/// Drops the storages that no tensor is in, and numbers the rest in order of appearance after the caller's.
AliasConfiguration canonicalise(PathState& paths, const Contents& contents, size_t input_storages);

/// Joins the path states that have one alias configuration.
std::vector<PathState> merge(std::vector<PathState> path_states, Contents& contents, size_t input_storages);

}  // namespace fuseproof::checker
