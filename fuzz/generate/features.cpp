#include "fuzz/generate/features.h"

#include <algorithm>

#include "compiler/alias/alias_db.h"
#include "compiler/ir/custom_op.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/types/verifier.h"

namespace fuseproof::fuzz {

std::set<std::string_view> features_of(const Program& program, const std::vector<reference::Call>& calls) {
  std::set<std::string_view> features;
  const auto note = [&](bool has, std::string_view name) {
    if (has) features.insert(name);
  };
  note(calls.size() > 1, "several calls");
  for (const reference::Call& call : calls)
    note(call.signature().storages.size() < call.inputs.size(), "inputs that share storage");

  note(!program.graph.number_params.empty(), "number arguments");
  const auto has_other_shapes = [&](const reference::Call& call) {
    const auto shape_of = [](const TensorRef& input) { return input.type.shape; };
    return !std::ranges::equal(call.inputs, calls[0].inputs, {}, shape_of, shape_of);
  };
  note(std::ranges::any_of(calls, has_other_shapes), "shapes that change");
  for_each_node(program.graph.body, [&](const Node& node) {
    note(is_derived(node.op), "derived operators");
    note(node.info().family == Family::Window, "convolution or pooling");
    note(node.info().family == Family::Foreach, "foreach operators");
    note(node.op == Op::Grad, "gradients");
    note(node.op == Op::While, "while");
    note(node.out().has_value(), "out=");
  });

  TypedGraph graph{primitive_form(program.graph, calls[0].signature().passed()), calls[0].signature(), {}};
  note(inline_calls(graph.function), "custom operators");
  graph.types = infer_types(graph.function, graph.signature.types());
  const AliasDb aliases = analyse_aliases(graph);
  for_each_node(graph.function.body, [&](const Node& node) {
    const Family family = node.info().family;
    note(family == Family::Control, "control flow");
    note(family == Family::Move, "moves");
    note(family == Family::Indexed, "indexed operators");
    note(family == Family::Reduce || family == Family::Scan || family == Family::Composite, "reductions");
    note(node.op == Op::Print, "print");
    note(node.op == Op::AsStrided, "as_strided");
    note(node.op == Op::View && !node.arg("dtype").is_none(), "dtype views");
    if (!node.in_place) return;
    const ValueId target = node.self();
    const auto is_indirect = [&](const Region& region) {
      const Storage& storage = aliases.storages[region.storage];
      return storage.is_input || (aliases.is_exact[target] && storage.root != target);
    };
    note(true, "mutation");
    note(std::ranges::any_of(aliases.regions[target], is_indirect), "mutation through a view or an input");
    note(aliases.regions[target].size() > 1, "mutation through a reference chosen at run time");
  });
  return features;
}

}  // namespace fuseproof::fuzz
