#include "fuzz/functional/prune.h"

#include <algorithm>
#include <set>

#include "compiler/ir/names.h"

namespace fuseproof::fuzz::functional {
namespace {

/// A `while` yields its next condition before the values that it carries, and a loop's arguments end with those.
template <class Items>
const auto& passed_at(const Items& items, const Node& control, size_t position) {
  return items[items.size() - control.results.size() + position];
}

class Pruner {
 public:
  explicit Pruner(const Function& graph) : graph_(graph), needs_(graph.values.size()), copies_(graph.values.size()) {}

  Function run() && {
    std::vector<ValueId> open = graph_.body.results;
    survey(graph_.body, {}, open);
    while (!open.empty()) {
      const ValueId value = open.back();
      open.pop_back();
      if (live_.insert(value).second) open.insert(open.end(), needs_[value].begin(), needs_[value].end());
    }
    copy_.loc = graph_.loc;
    copy_.body.params = define(graph_.body.params);
    // The results are named next, since a finding speaks of them.
    copy_.body.results = define(graph_.body.results);
    copy_statements(graph_.body, copy_.body);
    return std::move(copy_);
  }

 private:
  /// `conditions` are what the branches and loops around the block need in order to run at all.
  void survey(const Block& block, const std::vector<ValueId>& conditions, std::vector<ValueId>& printed) {
    for (const Node& node : block.nodes) {
      if (node.op == Op::Print) {
        printed.push_back(node.self());
        printed.insert(printed.end(), conditions.begin(), conditions.end());
      }
      if (node.blocks.empty()) {
        for (ValueId result : node.results) needs_[result] = node.operands();
        continue;
      }
      std::vector<ValueId> own;
      if (node.op != Op::For) own.push_back(node.self());
      if (node.op == Op::While) own.push_back(node.blocks[0].results[0]);
      for (size_t i = 0; i < node.results.size(); ++i) {
        std::vector<ValueId>& needs = needs_[node.results[i]] = own;
        for (const Block& inner : node.blocks) needs.push_back(passed_at(inner.results, node, i));
        if (node.op == Op::If) continue;
        needs.push_back(passed_at(node.args, node, i).value());
        needs_[node.blocks[0].params[i + 1]] = {node.results[i]};
      }
      own.insert(own.end(), conditions.begin(), conditions.end());
      for (const Block& inner : node.blocks) survey(inner, own, printed);
    }
  }

  bool is_needed(const Node& node) const {
    const auto needs_any = [&](const Block& block) {
      return std::ranges::any_of(block.nodes, [&](const Node& inner) { return is_needed(inner); });
    };
    return node.op == Op::Print || std::ranges::any_of(node.results, [&](ValueId v) { return live_.contains(v); }) ||
           std::ranges::any_of(node.blocks, needs_any);
  }

  std::vector<ValueId> define(const std::vector<ValueId>& values) {
    std::vector<ValueId> copies;
    copies.reserve(values.size());
    for (ValueId value : values) {
      const auto& [name, type] = graph_.values[value];
      std::optional<ValueId>& copy = copies_[value];
      if (!copy) copy = copy_.values.add({names_.claim(name), type});
      copies.push_back(*copy);
    }
    return copies;
  }

  /// Leaves out the last items that stand for a dead result of the branch or loop.
  template <class Items>
  Items without_dead(const Items& items, const Node& control) const {
    Items kept(items.begin(), items.end() - std::ssize(control.results));
    for (size_t i = 0; i < control.results.size(); ++i) {
      if (live_.contains(control.results[i])) kept.push_back(passed_at(items, control, i));
    }
    return kept;
  }

  void copy_statements(const Block& block, Block& into) {
    for (const Node& node : block.nodes) {
      if (!is_needed(node)) continue;
      const bool is_loop = node.blocks.size() == 1;
      Node copy{node.op, false,          is_loop ? without_dead(node.args, node) : node.args, {}, {}, node.loc,
                {},      node.inlined_at};
      for_each_leaf(copy.args, [&](Argument& argument) {
        if (argument.is_value()) argument = {*copies_[argument.value()]};
      });
      for (const Block& inner : node.blocks) {
        Block& own = copy.blocks.emplace_back();
        if (is_loop) own.params = define(without_dead(inner.params, node));
        copy_statements(inner, own);
        own.results = define(without_dead(inner.results, node));
      }
      copy.results = define(node.blocks.empty() ? node.results : without_dead(node.results, node));
      into.nodes.push_back(std::move(copy));
    }
  }

  const Function& graph_;
  IdVector<ValueId, std::vector<ValueId>> needs_;
  std::set<ValueId> live_;
  IdVector<ValueId, std::optional<ValueId>> copies_;
  NamePool names_;
  Function copy_;
};

}  // namespace

Function pruned(const Function& graph) { return Pruner(graph).run(); }

}  // namespace fuseproof::fuzz::functional
