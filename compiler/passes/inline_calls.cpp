#include "compiler/passes/inline_calls.h"

#include <algorithm>
#include <map>

#include "compiler/faults/wrong_aliasing.h"
#include "compiler/ir/names.h"
#include "compiler/types/call_body.h"

namespace fuseproof {
namespace {

class Inliner {
 public:
  explicit Inliner(Function& function) : function_(function) {
    for (const ValueInfo& value : function.values) names_.claim(value.name);
  }

  void rewrite(Block& block) {
    std::vector<Node> output;
    append_all(block, output);
    block.nodes = std::move(output);
  }

 private:
  void redirect(ValueId& value) const {
    if (const auto found = results_.find(value); found != results_.end()) value = found->second;
  }

  void append_all(Block& block, std::vector<Node>& output) {
    for (Node& node : block.nodes) {
      for_each_leaf(node.args, [&](Argument& argument) {
        if (argument.is_value()) redirect(std::get<ValueId>(argument.content));
      });
      for (Block& inner : node.blocks) rewrite(inner);
      if (!node.callee) {
        output.push_back(std::move(node));
        continue;
      }
      Block body = adopt(node);
      append_all(body, output);
      for (size_t i = 0; i < node.results.size(); ++i) results_[node.results[i]] = body.results[i];
    }
    for (ValueId& result : block.results) redirect(result);
  }

  /// The call's body, with its values numbered as the caller's.
  Block adopt(const Node& call) {
    Function callee = body_of(call);
    if (planted(Fault::LostWrite)) faults::drop_first_write(callee.body);
    const std::vector<ValueId> operands = call.operands();
    IdVector<ValueId, ValueId> ids;
    for (const ValueInfo& value : callee.values) {
      ids.add(ids.size() < operands.size() ? operands[ids.size()]
                                           : function_.values.add({names_.claim(value.name), std::nullopt}));
    }
    const auto renumber = [&](std::vector<ValueId>& values) {
      for (ValueId& value : values) value = ids[value];
    };
    renumber(callee.body.results);
    for_each_node(callee.body, [&](Node& node) {
      node.inlined_at = call.inlined_at.line != 0 ? call.inlined_at : call.loc;
      for_each_leaf(node.args, [&](Argument& argument) {
        if (argument.is_value()) argument = {ids[argument.value()]};
      });
      renumber(node.results);
      for (Block& block : node.blocks) {
        renumber(block.params);
        renumber(block.results);
      }
    });
    return std::move(callee.body);
  }

  Function& function_;
  NamePool names_;
  std::map<ValueId, ValueId> results_;
};

}  // namespace

bool inline_calls(Function& function) {
  bool has_call = false;
  for_each_node(function.body, [&](const Node& node) { has_call = has_call || node.callee; });
  if (has_call) Inliner(function).rewrite(function.body);
  return has_call;
}

}  // namespace fuseproof
