#include "compiler/passes/separate_sources.h"

#include "compiler/alias/alias_db.h"
#include "compiler/faults/faults.h"
#include "compiler/passes/rewriter.h"

namespace fuseproof {

void separate_sources(TypedGraph& graph, Context& /*context*/) {
  if (planted(Fault::OverlappingSource)) return;
  const AliasDb aliases = analyse_aliases(graph);
  Rewriter rewriter(graph);
  rewriter.rewrite_all([&](Node& node) {
    if (node.in_place) {
      const ValueId* target = &std::get<ValueId>(node.args[0].content);
      for_each_operand(node, [&](ValueId& operand) {
        const bool is_harmless = node.op == Op::Copy && aliases.regions[operand] == aliases.regions[*target];
        if (&operand != target && !is_harmless && aliases.may_alias(operand, *target))
          operand = rewriter.emit(Op::Clone, {{operand}});
      });
    }
    rewriter.keep(std::move(node));
  });
}

}  // namespace fuseproof
