#include "compiler/passes/clone_elision.h"

#include <set>
#include <utility>

#include "compiler/passes/rewriter.h"

namespace fuseproof {

void elide_clones(TypedGraph& graph, Context& context, Pass pass, bool (*is_concerned)(const Storage& copy),
                  const CloneRule& objection) {
  // Once a clone is removed, what the analysis knows of it is out of date, so clones of it wait for the next round.
  // Each round halves a chain of clones.
  for (bool is_waiting = true; std::exchange(is_waiting, false);) {
    const AliasDb aliases = analyse_aliases_for_rewrites(graph);
    std::set<StorageId> joined;
    std::vector<Remark> refusals;
    std::set<const Node*> removed;
    for_each_node(graph.function.body, [&](const Node& node) {
      if (node.op != Op::Clone || !is_concerned(aliases.of(node.results[0]))) return;
      const std::string copy = graph.function.name_of(node.results[0]);
      const bool is_exact = aliases.is_exact[node.self()];
      if (is_exact && joined.contains(aliases.locations[node.self()].storage)) {
        is_waiting = true;
      } else if (const std::string why = is_exact ? objection(node, aliases) : "its source is chosen at run time";
                 !why.empty()) {
        refusals.push_back({pass, node.loc.line, false, fmt::format("{} stays a copy: {}", copy, why)});
      } else {
        context.made(pass, node.loc.line, "{} is {} itself", copy, graph.function.name_of(node.self()));
        joined.insert(aliases.locations[node.results[0]].storage);
        removed.insert(&node);
      }
    });
    if (!is_waiting) context.remarks.insert(context.remarks.end(), refusals.begin(), refusals.end());
    if (removed.empty()) return;

    Rewriter rewriter(graph);
    rewriter.rewrite_all([&](Node& node) {
      if (removed.contains(&node)) {
        rewriter.replace(node.results[0], node.self());
      } else {
        rewriter.keep(std::move(node));
      }
    });
    graph.types = infer_types(graph.function, graph.signature.types());
  }
}

}  // namespace fuseproof
