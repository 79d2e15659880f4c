// Both graphs run symbolically, side by side. A branch or loop that both have is taken together, and its conditions
// are claimed equal. One that only one graph has runs alone, while the other waits.
//
//   if      Each path state goes down both arms. Afterwards those with one alias configuration merge, with phis.
//   for     Each alias configuration that an iteration can start with is a *head*. The contents that differ from
//           one iteration to the next are its phis, so the body runs once for each head, whatever the trip count.
//
// Every output, input storage and printed value is a claim (results.h), and claims.cpp proves them. Which statements
// are paired is only a hint: a wrong pairing makes a claim fail.

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "oracle/checker/rewrites/claims.h"
#include "oracle/checker/rewrites/path_states.h"
#include "oracle/checker/rewrites/results.h"
#include "oracle/checker/rewrites/rewrites.h"
#include "oracle/reference/calls.h"
#include "oracle/reference/expansion.h"

namespace fuseproof::checker {
namespace {

Function flat_form(const Function& graph, const Translation& translation) {
  return reference::with_calls_entered(
      reference::primitive_form(graph, translation.signature.passed(), derived::Reader::Compiler));
}

using reference::Tensor;
using PathStates = std::vector<PathState>;

/// The branch or loop that each graph runs next. It is null for a graph that waits.
using Controls = Both<const Node*>;

/// References that are chosen independently and stay live multiply the path states.
constexpr size_t kMaxPathStates = 1024;
/// The proof may run this many statements over all path states, plus `kMostRepeats` for each value of the source.
constexpr int64_t kLeastStatements = 1'000'000;
constexpr int64_t kMostRepeats = 200;

bool has_no_branch(const Function& graph) {
  bool has_branch = false;
  for_each_node(graph.body, [&](const Node& node) { has_branch = has_branch || node.op == Op::If; });
  return !has_branch;
}

const Node& either_of(const Controls& controls) { return *controls.at(controls[0] != nullptr ? 0 : 1); }

/// Assigns all at once, since one target may be the source of another.
void assign(SymbolicState& state, std::span<const ValueId> targets, const std::vector<ValueId>& sources) {
  std::vector<Tensor> tensors;
  for (ValueId source : sources) tensors.push_back(state.tensors.at(source));
  for (size_t i = 0; i < targets.size(); ++i) state.tensors[targets[i]] = tensors[i];
}

template <class Visit>
void for_each_side(const Controls& controls, const Visit& visit) {
  for (size_t side = 0; side < controls.size(); ++side) {
    if (controls.at(side) != nullptr) visit(side, *controls.at(side));
  }
}

struct Head {
  PathState paths;
  JoinId join;
  int64_t first_iteration;
  std::set<size_t> successors = {};
  PathStates ends = {};  ///< An iteration from this head ends in one of these.
};

/// Returns the heads at which the iteration with that number can start.
std::set<size_t> heads_of_iteration(const std::deque<Head>& heads, int64_t iteration) {
  std::set<size_t> current = {0};
  std::map<std::set<size_t>, int64_t> left_when_seen;
  for (; iteration > 0; --iteration) {
    const auto [seen, is_new] = left_when_seen.try_emplace(current, iteration);
    if (!is_new) {
      // The sets repeat from here on, so whole periods can be skipped.
      iteration %= seen->second - iteration;
      left_when_seen.clear();
      if (iteration == 0) break;
    }
    std::set<size_t> next;
    for (size_t head : current) next.insert(heads[head].successors.begin(), heads[head].successors.end());
    current = std::move(next);
  }
  return current;
}

class Lockstep {
 public:
  explicit Lockstep(const Translation& translation)
      : graphs_{flat_form(translation.source, translation), flat_form(translation.compiled, translation)},
        executors_{SymbolicExecutor(contents_, graphs_[0]),
                   SymbolicExecutor(contents_, graphs_[1],
                                    translation.origin == Origin::External ? SymbolicExecutor::Rules::Checked
                                                                           : SymbolicExecutor::Rules::Assumed)},
        signature_(translation.signature),
        origin_(translation.origin),
        results_(graphs_, executors_, input_names(), claims_),
        statements_left_((kMostRepeats * std::ssize(graphs_[0].values)) + kLeastStatements) {}

  std::optional<Difference> run() {
    std::optional<Difference> difference;
    try {
      PathStates path_states = blocks({&graphs_[0].body, &graphs_[1].body}, {at_entry()});
      results_.claim_at_exit(path_states, contents_);
      difference = first_false_claim(contents_, claims_);
    } catch (const DifferenceFound& found) {
      difference = found.difference();
    }
    // A path through branches may be one that no data take, or that the two graphs never take together.
    if (difference) difference->is_certain &= std::ranges::all_of(graphs_, has_no_branch);
    return difference;
  }

 private:
  std::string name_of_input(size_t storage) const {
    const auto first = std::ranges::find(signature_.inputs, storage, &TensorRef::storage) - signature_.inputs.begin();
    return "the storage of " + graphs_[0].name_of(graphs_[0].body.params[static_cast<size_t>(first)]);
  }

  std::vector<std::string> input_names() const {
    std::vector<std::string> names;
    while (names.size() < signature_.storages.size()) names.push_back(name_of_input(names.size()));
    return names;
  }

  PathState at_entry() {
    SymbolicState start;
    start.printed = contents_.leaf({.bytes = 1, .symbol = symbol::Printed{}, .description = "no further print"});
    for (const auto& [dtype, elements] : signature_.storages) {
      const std::string name = name_of_input(start.storages.size()) + " as it was passed";
      start.storages.push_back(contents_.leaf({.bytes = elements * size_of(dtype),
                                               .symbol = symbol::Input{start.storages.size()},
                                               .description = name,
                                               .element_bytes = size_of(dtype)}));
    }
    PathState paths{{start, start}, {}};
    for (size_t side = 0; side < graphs_.size(); ++side) {
      for (size_t i = 0; i < signature_.inputs.size(); ++i)
        paths.states.at(side).tensors[graphs_.at(side).body.params.at(i)] = signature_.inputs[i];
    }
    return paths;
  }

  /// Runs one side up to its next branch or loop, which it returns.
  const Node* advance(size_t side, std::span<const Node>& rest, PathStates& path_states) {
    for (; !rest.empty(); rest = rest.subspan(1)) {
      if (!rest.front().blocks.empty()) return rest.data();
      if (results_.is_deferred(side, rest.front())) continue;
      spend(path_states.size());
      for (PathState& paths : path_states) executors_.at(side).execute(rest.front(), paths.states.at(side));
    }
    return nullptr;
  }

  void spend(size_t path_states) {
    statements_left_ -= static_cast<int64_t>(path_states);
    if (statements_left_ < 0) unsupported({}, "the loops and branches have too many paths to prove the rewrites");
    if (path_states > kMaxPathStates)
      unsupported({}, "too many references that are chosen at run time are live at once to prove the rewrites");
  }

  /// Guesses whether two branches or loops are the same one. Without source locations to go by, a branch on a flag
  /// whose value is known is taken to be one that the compiler added.
  bool correspond(const Node& source, const Node& compiled, const PathStates& path_states) const {
    if (source.op != compiled.op) return false;
    if (source.op == Op::For && source.args[0].integer() != compiled.args[0].integer()) return false;
    if (origin_ == Origin::Builtin) return source.loc == compiled.loc && source.inlined_at == compiled.inlined_at;
    return source.op == Op::For || std::ranges::any_of(path_states, [&](const PathState& paths) {
             const SymbolicState& state = paths.states[1];
             return !constant_truth(contents_, state.bytes_at(state.tensors.at(compiled.self())));
           });
  }

  PathStates blocks(const Both<const Block*>& pair, PathStates path_states) {
    Both<std::span<const Node>> rest;
    for (size_t side = 0; side < pair.size(); ++side) {
      if (pair.at(side) != nullptr) rest.at(side) = pair.at(side)->nodes;
    }
    while (true) {
      Controls next = {advance(0, rest[0], path_states), advance(1, rest[1], path_states)};
      if (next[0] == nullptr && next[1] == nullptr) return path_states;
      const Controls waiting = next;
      if (next[0] != nullptr && next[1] != nullptr && !correspond(*next[0], *next[1], path_states)) {
        const bool comes_later =
            std::ranges::any_of(rest[0], [&](const Node& node) { return correspond(node, *next[1], path_states); });
        next.at(comes_later ? 1 : 0) = nullptr;
      }
      PathStates after;
      for (PathState& paths : path_states) {
        spend(after.size());
        for (PathState& end : either_of(next).op == Op::If ? branch(next, paths) : loop(next, std::move(paths))) {
          for_each_side(next, [&](size_t side, const Node& node) {
            results_.drop_dead(end, side, results_.liveness(side).end_of(node));
          });
          after.push_back(std::move(end));
        }
      }
      if (pair[0] == &graphs_[0].body) results_.bind_and_discharge(after, positions_after(next, waiting));
      path_states = merge(std::move(after), contents_, signature_.storages.size());
      for_each_side(next, [&](size_t side, const Node& /*node*/) { rest.at(side) = rest.at(side).subspan(1); });
    }
  }

  /// A side that did not run is still in front of its next branch or loop, if it has one.
  Both<size_t> positions_after(const Controls& run, const Controls& waiting) const {
    Both<size_t> positions = {SIZE_MAX, SIZE_MAX};
    for_each_side(waiting, [&](size_t side, const Node& node) {
      const Liveness& liveness = results_.liveness(side);
      positions.at(side) = run.at(side) != nullptr ? liveness.end_of(node) : liveness.start_of(node) - 1;
    });
    return positions;
  }

  PathStates run_inner(const Controls& controls, size_t block, PathState paths) {
    Both<const Block*> inner = {};
    for_each_side(controls, [&](size_t side, const Node& node) { inner.at(side) = &node.blocks[block]; });
    PathStates path_states;
    path_states.push_back(std::move(paths));
    return blocks(inner, std::move(path_states));
  }

  PathStates branch(const Controls& controls, const PathState& paths) {
    const int line = either_of(controls).loc.line;
    std::vector<TensorBytes> conditions;
    for_each_side(controls, [&](size_t side, const Node& node) {
      const SymbolicState& state = paths.states.at(side);
      conditions.push_back(state.bytes_at(state.tensors.at(node.self())));
    });
    // Both arms of a source's branch are always followed. A branch that only the compiled graph has may test a constant
    // flag, and then takes just that arm. Two paired branches go the same way, which the claim below justifies.
    const std::optional<bool> known = controls[0] == nullptr ? constant_truth(contents_, conditions[0]) : std::nullopt;
    if (conditions.size() == 2)
      claims_.push_back({conditions[0].box, conditions[0].ref, conditions[1].ref,
                         fmt::format("the condition on line {}", line), paths.path});

    PathStates ends;
    for (bool is_taken : {true, false}) {
      if (known == !is_taken) continue;
      PathState start = paths;
      if (!known) start.path += fmt::format(" when the if on line {} is {}taken", line, is_taken ? "" : "not ");
      const size_t arm = is_taken ? 0 : 1;
      for (PathState& end : run_inner(controls, arm, std::move(start))) {
        for_each_side(controls, [&](size_t side, const Node& node) {
          assign(end.states.at(side), node.results, node.blocks[arm].results);
        });
        ends.push_back(std::move(end));
      }
    }
    return ends;
  }

  /// The heads of one loop, entered from one path state.
  struct LoopHeads {
    Controls controls;
    std::deque<Head> heads = {};
    std::map<AliasConfiguration, size_t> by_configuration = {};
    bool lacks_a_phi = false;
  };

  /// Adds an edge to the head that the path state belongs to, and returns that head's number.
  size_t arrive(LoopHeads& loop_heads, PathState paths, int64_t iteration) {
    for_each_side(loop_heads.controls, [&](size_t side, const Node& node) {
      paths.states.at(side).tensors.erase(node.blocks[0].params[0]);
      results_.drop_dead(paths, side, results_.liveness(side).start_of(node));
    });
    const AliasConfiguration configuration = canonicalise(paths, contents_, signature_.storages.size());
    std::set<size_t>& varying = varying_[{loop_heads.controls, configuration}];
    const std::string edge =
        fmt::format("{} {} the loop on line {}", std::exchange(paths.path, {}),
                    iteration == 0 ? "on entering" : "after an iteration of", either_of(loop_heads.controls).loc.line);
    const std::vector<ContentId*> arriving = paths.contents();
    const auto [entry, is_new] = loop_heads.by_configuration.try_emplace(configuration, loop_heads.heads.size());
    if (is_new) {
      const JoinId join = contents_.joins.add({true, {edge}});
      for (size_t i : varying) *arriving[i] = contents_.open_phi(join, *arriving[i]);
      loop_heads.heads.push_back({std::move(paths), join, iteration});
      return entry->second;
    }
    Head& head = loop_heads.heads[entry->second];
    contents_.joins[head.join].edges.push_back(edge);
    const std::vector<ContentId*> held = head.paths.contents();
    for (size_t i = 0; i < held.size(); ++i) {
      if (contents_[*held[i]].latest_join == head.join) {
        contents_.add_edge(*held[i], *arriving[i]);
      } else if (*held[i] != *arriving[i]) {
        varying.insert(i);
        loop_heads.lacks_a_phi = true;
      }
    }
    return entry->second;
  }

  void run_iteration(LoopHeads& loop_heads, Head& head) {
    const Node& loop = either_of(loop_heads.controls);
    PathState start = head.paths;
    const ContentId counter = contents_.leaf({.bytes = 8,
                                              .latest_join = head.join,
                                              .symbol = symbol::Counter{head.join},
                                              .description = fmt::format("the counter on line {}", loop.loc.line),
                                              .element_bytes = 8});
    for_each_side(loop_heads.controls, [&](size_t side, const Node& node) {
      SymbolicState& state = start.states.at(side);
      state.tensors[node.blocks[0].params[0]] = state.add_storage({DType::I64, {}, {}}, counter);
    });
    head.ends = run_inner(loop_heads.controls, 0, std::move(start));
    if (head.first_iteration + 1 == loop.args[0].integer()) return;
    for (PathState next : head.ends) {
      for_each_side(loop_heads.controls, [&](size_t side, const Node& node) {
        assign(next.states.at(side), std::span(node.blocks[0].params).subspan(1), node.blocks[0].results);
      });
      head.successors.insert(arrive(loop_heads, std::move(next), head.first_iteration + 1));
    }
  }

  PathStates loop(const Controls& controls, PathState paths) {
    const int64_t count = either_of(controls).args[0].integer();
    for_each_side(controls, [&](size_t side, const Node& node) {
      assign(paths.states.at(side), count == 0 ? std::span(node.results) : std::span(node.blocks[0].params).subspan(1),
             node.operands());
    });
    if (count == 0) return {paths};

    // Contents count as the same on every iteration until they are seen to differ, and then the loop is run again.
    const size_t claims_before = claims_.size();
    LoopHeads loop_heads{.controls = controls, .lacks_a_phi = true};
    while (loop_heads.lacks_a_phi) {
      claims_.resize(claims_before);
      loop_heads = {controls};
      arrive(loop_heads, paths, 0);
      for (size_t head = 0; head < loop_heads.heads.size(); ++head) {
        spend(loop_heads.heads.size());
        run_iteration(loop_heads, loop_heads.heads[head]);
      }
    }
    PathStates ends;
    for (size_t head : heads_of_iteration(loop_heads.heads, count - 1)) {
      for (PathState& end : loop_heads.heads[head].ends) {
        for_each_side(controls, [&](size_t side, const Node& node) {
          assign(end.states.at(side), node.results, node.blocks[0].results);
        });
        ends.push_back(std::move(end));
      }
    }
    return ends;
  }

  Contents contents_;
  Both<Function> graphs_;

  Both<SymbolicExecutor> executors_;
  const Signature& signature_;
  Origin origin_;
  std::vector<Claim> claims_;
  Results results_;
  /// This says which contents need a phi at each head. It is kept from one entry of a loop to the next, so that an
  /// inner loop does not find them out again for each level of the nest.
  std::map<std::pair<Controls, AliasConfiguration>, std::set<size_t>> varying_;
  int64_t statements_left_;
};

}  // namespace

std::optional<Difference> find_difference(const Translation& translation) {
  if (translation.source.body.results.size() != translation.compiled.body.results.size())
    return Difference{"the number of results has changed", true};
  return Lockstep(translation).run();
}

}  // namespace fuseproof::checker
