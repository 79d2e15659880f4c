#include "oracle/checker/rewrites/results.h"

#include <algorithm>
#include <ranges>

#include "oracle/reference/overlap.h"

namespace fuseproof::checker {
namespace {

using reference::Tensor;

constexpr std::array<size_t, 2> kSides = {0, 1};

/// `reshape` is left out because it may copy.
bool touches_no_elements(const Node& node) {
  return node.op == Op::Either || (node.info().family == Family::View && node.op != Op::Reshape);
}

}  // namespace

ResultRecipes::ResultRecipes(const Function& graph) {
  std::set<ValueId> used;
  const auto note_uses = [&](const Node& node) {
    for (ValueId operand : node.operands()) used.insert(operand);
    for (const Block& block : node.blocks) used.insert(block.results.begin(), block.results.end());
  };
  for (const Node& node : std::views::reverse(graph.body.nodes)) {
    if (touches_no_elements(node) &&
        std::ranges::none_of(node.results, [&](ValueId value) { return used.contains(value); })) {
      deferred_.insert(&node);
      for (ValueId result : node.results) definitions_[result] = &node;
      // A flag is read, so it must have been made where it stands.
      if (node.op == Op::Either) used.insert(node.self());
      continue;
    }
    note_uses(node);
    for (const Block& block : node.blocks) for_each_node(block, note_uses);
  }
}

ResultRecipes::Recipe ResultRecipes::recipe_of(ValueId result) const {
  Recipe recipe;
  std::set<const Node*> statements;
  for (std::vector<ValueId> open = {result}; !open.empty();) {
    const ValueId value = open.back();
    open.pop_back();
    const auto definition = definitions_.find(value);
    if (definition == definitions_.end()) {
      recipe.operands.push_back(value);
    } else if (const Node* node = definition->second; statements.insert(node).second) {
      std::ranges::copy(node->operands(), std::back_inserter(open));
      if (node->op == Op::Either) recipe.flags.push_back(node->self());
    }
  }
  // They lie in one vector, so their addresses are in the order of the text.
  recipe.statements.assign(statements.begin(), statements.end());
  return recipe;
}

Results::Results(const Both<Function>& graphs, Both<SymbolicExecutor>& executors, std::vector<std::string> input_names,
                 std::vector<Claim>& claims)
    : graphs_(graphs),
      executors_(executors),
      input_names_(std::move(input_names)),
      claims_(claims),
      recipes_{ResultRecipes(graphs[0]), ResultRecipes(graphs[1])},
      liveness_{Liveness(graphs[0], recipes_[0].deferred()), Liveness(graphs[1], recipes_[1].deferred())} {
  by_result_.resize(graphs[0].body.results.size());
  for (size_t result = 0; result < by_result_.size(); ++result) {
    size_t ready = 0;
    for (size_t side : kSides) {
      by_result_[result].at(side) = recipes_.at(side).recipe_of(graphs.at(side).body.results[result]);
      for (ValueId operand : by_result_[result].at(side).operands) ++holds_.at(side)[operand];
    }
    for (ValueId operand : by_result_[result][0].operands) ready = std::max(ready, liveness_[0].defined_at(operand));
    unbound_.emplace(ready, result);
  }
}

ValueId Results::binding_of(size_t side, size_t result) const {
  return static_cast<ValueId>(graphs_.at(side).values.size() + result);
}

std::optional<size_t> Results::result_of(size_t side, ValueId value) const {
  return value < binding_of(side, 0) ? std::nullopt : std::optional(index_of(value) - index_of(binding_of(side, 0)));
}

std::string Results::name_of(size_t result) const {
  return fmt::format("result {} ({})", result, graphs_[0].name_of(graphs_[0].body.results[result]));
}

void Results::drop_dead(PathState& paths, size_t side, size_t position) const {
  std::erase_if(paths.states.at(side).tensors, [&](const auto& entry) {
    return !result_of(side, entry.first) && !holds_.at(side).contains(entry.first) &&
           !liveness_.at(side).is_live(entry.first, position);
  });
}

/// A result is settled once all that it needs is defined, and no later statement can reach a flag that chooses it.
bool Results::is_settled(size_t result, const std::vector<PathState>& path_states,
                         const Both<size_t>& positions) const {
  const auto is_settled_in = [&](size_t side, const SymbolicState& state) {
    const auto can_change = [&](ValueId flag) {
      const size_t storage = state.tensors.at(flag).storage;
      return std::ranges::any_of(state.tensors, [&](const auto& entry) {
        return entry.second.storage == storage && !result_of(side, entry.first) &&
               liveness_.at(side).is_live(entry.first, positions.at(side));
      });
    };
    const ResultRecipes::Recipe& recipe = by_result_[result].at(side);
    return std::ranges::all_of(recipe.operands, [&](ValueId operand) { return state.tensors.contains(operand); }) &&
           std::ranges::none_of(recipe.flags, can_change);
  };
  return std::ranges::all_of(path_states, [&](const PathState& paths) {
    return is_settled_in(0, paths.states[0]) && is_settled_in(1, paths.states[1]);
  });
}

void Results::bind(const std::vector<size_t>& results, std::vector<PathState>& path_states) {
  for (size_t result : results) {
    for (size_t side : kSides) {
      const ResultRecipes::Recipe& recipe = by_result_[result].at(side);
      for (PathState& paths : path_states) {
        SymbolicState& state = paths.states.at(side);
        for (const Node* node : recipe.statements) executors_.at(side).execute(*node, state);
        state.tensors[binding_of(side, result)] = state.tensors.at(graphs_.at(side).body.results[result]);
      }
      for (ValueId operand : recipe.operands) {
        if (--holds_.at(side)[operand] == 0) holds_.at(side).erase(operand);
      }
    }
  }
  for (size_t i = 0; !results.empty() && i < path_states.size(); ++i) compare_places(path_states[i]);
}

void Results::compare_places(const PathState& paths) const {
  Both<std::map<size_t, size_t>> first_result_in;
  const auto& tensors = paths.states[0].tensors;
  for (auto entry = tensors.lower_bound(binding_of(0, 0)); entry != tensors.end(); ++entry) {
    const size_t result = index_of(entry->first) - index_of(binding_of(0, 0));
    const Both<Tensor> places = {entry->second, paths.states[1].tensors.at(binding_of(1, result))};
    // A storage is identified by its number if it is the caller's, and otherwise by the first result that lies in it.
    const auto owner = [&](size_t side) {
      const size_t storage = places.at(side).storage;
      const bool is_input = storage < input_names_.size();
      return std::pair(is_input,
                       is_input ? storage : first_result_in.at(side).try_emplace(storage, result).first->second);
    };
    const auto describe = [&](size_t side) {
      const auto [is_input, number] = owner(side);
      const std::string fresh = number == result ? "fresh storage" : fmt::format("the storage of result {}", number);
      return fmt::format("{} in {}", to_string(places.at(side).type), is_input ? input_names_[number] : fresh);
    };
    if (owner(0) != owner(1) || symbol::operand(places[0].type) != symbol::operand(places[1].type))
      throw DifferenceFound(
          {fmt::format("{}{} must be {}, but is {}", name_of(result), paths.path, describe(0), describe(1)), true});
    const auto& [wanted, given] = places;
    if (element_count(wanted.type.shape) == 0 ||
        reference::is_same_view(wanted, {wanted.storage, given.offset, given.type}))
      continue;
    // The caller sees only the elements, which another layout may well give too. So this difference is not certain.
    throw DifferenceFound({fmt::format("{}{} must be at offset {} with strides {}, but is at {} with strides {}",
                                       name_of(result), paths.path, wanted.offset, to_string(wanted.type.strides),
                                       given.offset, to_string(given.type.strides))});
  }
}

void Results::claim(const PathState& paths, size_t result) {
  const auto bytes = [&](size_t side) {
    return paths.states.at(side).bytes_at(paths.states.at(side).tensors.at(binding_of(side, result)));
  };
  claims_.push_back({bytes(0).box, bytes(0).ref, bytes(1).ref, name_of(result), paths.path});
}

/// Once neither graph can reach a result's storage, its contents are final, so they can be claimed ahead of the exit.
void Results::discharge(PathState& paths) {
  Both<std::set<size_t>> reachable;
  std::vector<size_t> bound;
  for (size_t side : kSides) {
    for (const auto& [value, tensor] : paths.states.at(side).tensors) {
      const std::optional<size_t> result = result_of(side, value);
      if (!result) reachable.at(side).insert(tensor.storage);
      if (result && side == 0) bound.push_back(*result);
    }
  }
  std::vector<Tensor> kept;
  for (size_t result : bound) {
    const Tensor& source = paths.states[0].tensors.at(binding_of(0, result));
    const size_t compiled = paths.states[1].tensors.at(binding_of(1, result)).storage;
    // The claim about an input's whole storage, or about an equal binding, will say all that this one would.
    if (source.storage >= input_names_.size() && std::ranges::count(kept, source) == 0) {
      if (reachable[0].contains(source.storage) || reachable[1].contains(compiled)) {
        kept.push_back(source);
        continue;
      }
      claim(paths, result);
    }
    for (size_t side : kSides) paths.states.at(side).tensors.erase(binding_of(side, result));
  }
}

void Results::bind_and_discharge(std::vector<PathState>& path_states, const Both<size_t>& positions) {
  std::vector<size_t> settled;
  for (auto next = unbound_.begin(); next != unbound_.end() && next->first <= positions[0];) {
    const bool is_ready = is_settled(next->second, path_states, positions);
    if (is_ready) settled.push_back(next->second);
    next = is_ready ? unbound_.erase(next) : std::next(next);
  }
  bind(settled, path_states);
  for (PathState& paths : path_states) {
    for (size_t side : kSides) drop_dead(paths, side, positions.at(side));
    discharge(paths);
  }
}

void Results::claim_at_exit(std::vector<PathState>& path_states, const Contents& contents) {
  std::vector<size_t> rest;
  for (const auto& [position, result] : unbound_) rest.push_back(result);
  bind(rest, path_states);
  const Affine byte = Affine::of(VarId{0});
  for (const PathState& paths : path_states) {
    const auto& [source, compiled] = paths.states;
    for (const auto& [value, tensor] : source.tensors) {
      if (const std::optional<size_t> result = result_of(0, value)) claim(paths, *result);
    }
    for (size_t i = 0; i < input_names_.size(); ++i) {
      claims_.push_back({{contents[source.storages[i]].bytes},
                         {source.storages[i], byte},
                         {compiled.storages[i], byte},
                         input_names_[i] + " at exit",
                         paths.path});
    }
    claims_.push_back({{}, {source.printed, {}}, {compiled.printed, {}}, "what is printed", paths.path});
  }
}

}  // namespace fuseproof::checker
