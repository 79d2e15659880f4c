#include "oracle/checker/rewrites/path_states.h"

#include <algorithm>
#include <utility>

namespace fuseproof::checker {

std::vector<ContentId*> PathState::contents() {
  std::vector<ContentId*> all;
  for (SymbolicState& state : states) {
    all.push_back(&state.printed);
    for (ContentId& content : state.storages) all.push_back(&content);
  }
  return all;
}

Liveness::Liveness(const Function& function, const std::set<const Node*>& skipped)
    : defined_at_(function.values.size()), last_use_(function.values.size()) {
  for (const Node& node : function.body.nodes) {
    if (!skipped.contains(&node)) number(node);
  }
}

void Liveness::use(ValueId value) {
  last_use_[value] = next_;
  const auto outermost =
      std::ranges::find_if(open_loops_, [&](const auto& loop) { return defined_at_[value] < loop.first; });
  if (outermost != open_loops_.end()) outermost->second.push_back(value);
}

void Liveness::number(const Node& node) {
  for (ValueId operand : node.operands()) use(operand);
  const size_t start = next_++;
  if (node.op == Op::For) open_loops_.emplace_back(start, std::vector<ValueId>{});
  for (const Block& inner : node.blocks) {
    for (ValueId param : inner.params) defined_at_[param] = start;
    for (const Node& statement : inner.nodes) number(statement);
    for (ValueId result : inner.results) use(result);
    ++next_;
  }
  if (node.op == Op::For) {
    for (ValueId value : open_loops_.back().second) last_use_[value] = next_ - 1;
    open_loops_.pop_back();
  }
  if (!node.blocks.empty()) spans_[&node] = {start, next_ - 1};
  for (ValueId result : node.results) defined_at_[result] = next_ - 1;
}

AliasConfiguration canonicalise(PathState& paths, const Contents& contents, size_t input_storages) {
  AliasConfiguration configuration;
  for (SymbolicState& state : paths.states) {
    const std::vector<ContentId> old = state.storages;
    state.storages.resize(input_storages);
    std::map<size_t, size_t> numbers;
    for (auto& [value, tensor] : state.tensors) {
      if (tensor.storage >= input_storages) {
        const auto [entry, is_new] = numbers.try_emplace(tensor.storage, state.storages.size());
        if (is_new) state.storages.push_back(old[tensor.storage]);
        tensor.storage = entry->second;
      }
      configuration.insert(configuration.end(),
                           {static_cast<int64_t>(value), static_cast<int64_t>(tensor.storage), tensor.offset});
    }
    configuration.push_back(-1);
    for (ContentId content : state.storages) configuration.push_back(contents[content].bytes);
  }
  // Where the source has a choice of tensors, a compiler may have a flag that says which. Merging states in which the
  // flag differs would turn it into a phi, and lose its link to that choice.
  for (ContentId content : paths.states[1].storages) {
    const std::optional<bool> truth =
        contents[content].bytes == 1 ? constant_truth(contents, {{}, {content, {}}}) : std::nullopt;
    configuration.push_back(truth ? static_cast<int64_t>(*truth) : -1);
  }
  return configuration;
}

std::vector<PathState> merge(std::vector<PathState> path_states, Contents& contents, size_t input_storages) {
  std::map<AliasConfiguration, std::vector<PathState>> alike;
  for (PathState& paths : path_states) {
    const AliasConfiguration configuration = canonicalise(paths, contents, input_storages);
    alike[configuration].push_back(std::move(paths));
  }
  path_states.clear();
  for (auto& [configuration, members] : alike) {
    if (members.size() > 1) {
      const JoinId join = contents.joins.add({});
      std::vector<std::vector<ContentId*>> all;
      for (PathState& member : members) {
        contents.joins[join].edges.push_back(std::exchange(member.path, {}));
        all.push_back(member.contents());
      }
      for (size_t i = 0; i < all[0].size(); ++i) {
        std::vector<ContentId> incoming(all.size());
        std::ranges::transform(all, incoming.begin(),
                               [&](const std::vector<ContentId*>& of_member) { return *of_member[i]; });
        *all[0][i] = contents.phi(join, std::move(incoming));
      }
    }
    path_states.push_back(std::move(members[0]));
  }
  return path_states;
}

}  // namespace fuseproof::checker
