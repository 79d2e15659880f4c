#include "compiler/tiers/overrides.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/passes/rewriter.h"

namespace fuseproof {
namespace {

class Overrides {
 public:
  Overrides(TypedGraph& graph, Context& context) : graph_(graph), context_(context), storages_(analyse_aliases(graph)) {
    for (ValueId param : graph.function.body.params)
      values_[graph.function.values[param].name] = {param, graph.function.loc};
    for_each_node(graph.function.body, [&](const Node& node) {
      for (ValueId result : node.results) values_[graph.function.values[result].name] = {result, node.loc};
    });
  }

  void run() {
    for (const auto& [name, tier] : context_.options.pins) pin(name, tier);
    for (const auto& [name, user] : context_.options.copies) {
      const StorageId source = storage_of(find(name).value);
      if (!tiers_.contains(source)) pin(name, Tier::Dram);
      const bool is_line = user.size() < 9 && user.find_first_not_of("0123456789") == std::string::npos;
      copies_.push_back({name, source, is_line && !values_.contains(user) ? std::stoi(user) : find(user).loc.line});
    }
    if (copies_.empty()) return;
    Rewriter rewriter(graph_);
    rewriter.rewrite_all([&](Node& node) {
      if (node.blocks.empty() && !is_view(node, graph_.types)) copy_operands(node, rewriter);
      rewriter.keep(std::move(node));
    });
    for (const Copy& copy : copies_) {
      if (!copy.is_made)
        bad_input({copy.line, 1}, "--copy %{0}: after the passes, no kernel reads %{0} for this line", copy.name);
    }
  }

 private:
  struct Definition {
    ValueId value{};
    SourceLoc loc;
  };

  struct Copy {
    std::string name;
    StorageId source;
    int line;
    bool is_made = false;
  };

  StorageId storage_of(ValueId value) const { return storages_.locations[value].storage; }

  const Definition& find(const std::string& name) const {
    const auto found = values_.find(name);
    if (found != values_.end() && storages_.is_exact[found->second.value]) return found->second;
    if (std::ranges::count(graph_.function.values, name, &ValueInfo::name) == 0)
      bad_input({}, "the graph has no value %{} to pin or copy", name);
    bad_input({}, "%{} has no place of its own after the passes; 'compile --emit lowered' shows what is left", name);
  }

  void pin(const std::string& name, Tier tier) {
    const auto& [value, loc] = find(name);
    const Storage& storage = storages_.of(value);
    if (tier == Tier::L1 && (storage.is_input || storage.escapes)) {
      bad_input(loc, "%{} cannot be in L1: it lies in {}, which the caller keeps in DRAM; --copy gives a reader a copy",
                name, storage.is_input ? "an input" : "a result");
    }
    if (tiers_.try_emplace(storage_of(value), tier).first->second != tier)
      bad_input(loc, "%{} cannot be in {}: another view of {} is pinned to the other tier", name, name_of(tier),
                graph_.function.name_of(storage.root));
    context_.pins[value] = tier;
  }

  void copy_operands(Node& node, Rewriter& rewriter) {
    const ValueId* target = node.in_place ? &std::get<ValueId>(node.args[0].content) : nullptr;
    std::map<ValueId, ValueId> clones;
    for_each_operand(node, [&](ValueId& operand) {
      const auto is_meant = [&](const Copy& copy) {
        return copy.line == node.loc.line && copy.source == storage_of(operand);
      };
      const auto copy = std::ranges::find_if(copies_, is_meant);
      if (copy == copies_.end() || &operand == target || node.op == Op::Either) return;
      copy->is_made = true;
      if (!clones.contains(operand)) clones[operand] = rewriter.emit(Op::Clone, {{operand}});
      operand = clones[operand];
      context_.pins[operand] = tiers_.at(copy->source) == Tier::L1 ? Tier::Dram : Tier::L1;
    });
  }

  TypedGraph& graph_;
  Context& context_;
  AliasDb storages_;
  std::map<std::string, Definition> values_;
  std::map<StorageId, Tier> tiers_;
  std::vector<Copy> copies_;
};

}  // namespace

void apply_overrides(TypedGraph& graph, Context& context) { Overrides(graph, context).run(); }

}  // namespace fuseproof
