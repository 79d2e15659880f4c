#include "compiler/types/verifier.h"

#include <unordered_set>

namespace fuseproof {
namespace {

/// The parser cannot produce these mistakes, but a pass or the generator can.
class ScopeChecker {
 public:
  explicit ScopeChecker(const Function& function)
      : function_(function), visible_(function.values.size()), names_(function.values.size()) {}

  void check(const Block& block) {
    for (ValueId param : block.params) define(param, block.loc);
    for (const Node& node : block.nodes) {
      if (node.args.size() < node.info().params.size()) bad_input(node.loc, "{} lacks arguments", node.name());
      for (ValueId operand : node.operands()) use(operand, node.loc);
      for (const Block& inner : node.blocks) check(inner);
      for (ValueId result : node.results) define(result, node.loc);
    }
    for (ValueId result : block.results) use(result, block.loc);

    for (ValueId param : block.params) visible_[param] = false;
    for (const Node& node : block.nodes) {
      for (ValueId result : node.results) visible_[result] = false;
    }
  }

 private:
  void define(ValueId value, SourceLoc loc) {
    if (!names_.insert(function_.values[value].name).second)
      bad_input(loc, "{} is defined twice", function_.name_of(value));
    visible_[value] = true;
  }

  void use(ValueId value, SourceLoc loc) const {
    if (!visible_[value]) bad_input(loc, "{} is not defined here", function_.name_of(value));
  }

  const Function& function_;
  IdVector<ValueId, bool> visible_;
  std::unordered_set<std::string_view> names_;
};

}  // namespace

TypeTable verify_function(const Function& function, const std::vector<TensorType>& arguments) {
  ScopeChecker(function).check(function.body);
  return infer_types(function, arguments);
}

std::vector<TensorType> declared_types(const Function& graph) {
  std::vector<TensorType> types;
  for (ValueId param : graph.body.params) {
    const auto& type = graph.values[param].declared_type;
    if (!type) {
      bad_input(graph.loc, "{0} needs a type, as in {0}: f32[4, 8], because there is no inputs block",
                graph.name_of(param));
    }
    types.push_back(*type);
  }
  return types;
}

void verify_program(const Program& program) {
  if (program.calls.empty()) verify_function(program.graph, declared_types(program.graph));
  for (const Function& call : program.calls) {
    const TypeTable types = verify_function(call, {});
    std::vector<TensorType> arguments;
    arguments.reserve(call.body.results.size());
    for (ValueId result : call.body.results) arguments.push_back(types[result]);
    if (arguments.size() != program.graph.body.params.size()) {
      bad_input(call.body.loc, "this block returns {} values, but the graph takes {}", arguments.size(),
                program.graph.body.params.size());
    }
    verify_function(program.graph, arguments);
  }
}

}  // namespace fuseproof
