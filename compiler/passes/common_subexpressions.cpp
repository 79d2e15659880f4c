#include "compiler/passes/common_subexpressions.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/ir/custom_op.h"
#include "compiler/ir/printer.h"
#include "compiler/passes/rewriter.h"

namespace fuseproof {
namespace {

/// The checker pairs each branch and loop that runs with one of the source, so one call cannot stand for two.
bool has_control_flow(const Function& body) {
  bool found = false;
  for_each_node(body.body, [&](const Node& node) {
    found = found || !node.blocks.empty() || (node.callee && has_control_flow(node.callee->body));
  });
  return found;
}

class Merger {
 public:
  Merger(TypedGraph& graph, Context& context)
      : graph_(graph), context_(context), aliases_(analyse_aliases_for_rewrites(graph)), rewriter_(graph) {}

  void rewrite(Block& block) {
    std::vector<std::string> added;
    rewriter_.rewrite_block(block, [&](Node& node) {
      for (Block& inner : node.blocks) rewrite(inner);
      if (is_candidate(node)) {
        const std::string call = print_call(graph_.function, node);
        std::vector<Earlier>& equal = available_[call];
        if (!equal.empty() && merge(node, equal.back())) return;
        equal.push_back({node.results, aliases_.positions.at(&node)});
        added.push_back(call);
      }
      rewriter_.keep(std::move(node));
    });
    for (const std::string& call : added) available_[call].pop_back();
  }

 private:
  struct Earlier {
    std::vector<ValueId> results;
    size_t position;
  };

  static bool is_candidate(const Node& node) {
    return node.blocks.empty() && !node.results.empty() &&
           (!node.callee || (node.callee->kind == AliasKind::Pure && !has_control_flow(node.callee->body)));
  }

  Storage& storage_of(ValueId fresh) { return aliases_.storages[aliases_.regions[fresh].front().storage]; }

  /// Says why the earlier statement cannot replace this one, or returns nothing if it can.
  std::string objection(const Node& node, const Earlier& earlier) {
    const size_t horizon = aliases_.horizon(earlier.position, aliases_.positions.at(&node));
    for (const Region& region : aliases_.effects_of(node).reads) {
      if (const Storage::Write* write = aliases_.write_between(region, earlier.position, horizon))
        return fmt::format("line {} writes an operand", write->line);
    }
    for (size_t i = 0; i < node.results.size() && !planted(Fault::MergedWritten); ++i) {
      const Storage& kept = storage_of(earlier.results[i]);
      const Storage& dropped = storage_of(node.results[i]);
      if (kept.is_written() || dropped.is_written()) return "one of them is written";
      // What a loop yields may be returned from two iterations.
      if (dropped.escapes && (kept.escapes || dropped.is_captured)) return "both may be returned";
    }
    return "";
  }

  bool merge(const Node& node, const Earlier& earlier) {
    const std::string later = rewriter_.name_of(node.results[0]);
    const std::string first = rewriter_.name_of(earlier.results[0]);
    const bool is_fresh = !is_view(node, graph_.types);
    if (const std::string why = is_fresh ? objection(node, earlier) : ""; !why.empty()) {
      context_.refused(Pass::CommonSubexpressions, node.loc.line, "{} is not {}: {}", later, first, why);
      return false;
    }
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (is_fresh && storage_of(node.results[i]).escapes) storage_of(earlier.results[i]).escapes = true;
      rewriter_.replace(node.results[i], earlier.results[i]);
    }
    context_.made(Pass::CommonSubexpressions, node.loc.line, "{} is {}", later, first);
    return true;
  }

  const TypedGraph& graph_;
  Context& context_;
  AliasDb aliases_;
  Rewriter rewriter_;
  /// The key is the text of the call, and the latest visible statement comes last.
  std::map<std::string, std::vector<Earlier>> available_;
};

}  // namespace

void eliminate_common_subexpressions(TypedGraph& graph, Context& context) {
  Merger(graph, context).rewrite(graph.function.body);
}

}  // namespace fuseproof
