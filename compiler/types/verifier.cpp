#include "compiler/types/verifier.h"

#include <unordered_set>

#include "compiler/derived/expand.h"
#include "compiler/types/views.h"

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

/// Only the expansion shows whether a gradient can be taken.
void verify_expansion(const Function& function, const Passed& passed) {
  verify_function(has_symbolic_numbers(function) ? specialised(function, passed) : function, passed.tensors);
  if (derived::needs_expanding(function)) primitive_form(function, passed);
}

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

Function primitive_form(const Function& graph, const Passed& passed) {
  return derived::expanded(graph, passed, {infer_results, is_view}, derived::Reader::Compiler);
}

TypeTable types_in_call(const Function& graph, const Passed& passed) {
  return infer_types(specialised(graph, passed), passed.tensors);
}

Passed passed_by(const Program& program, size_t call) {
  if (program.calls.empty()) return {declared_types(program.graph)};
  const Function& inputs = program.calls[call];
  const TypeTable types = infer_types(inputs, {});
  Passed passed{{}, inputs.number_results};
  for (ValueId result : inputs.body.results) passed.tensors.push_back(types[result]);
  return passed;
}

void verify_program(const Program& program) {
  const Function& graph = program.graph;
  if (program.calls.empty() && !graph.number_params.empty())
    bad_input(graph.loc, "%{} is a number, so an inputs block must give its value", graph.number_params[0].name);
  for (size_t number = 0; number < std::max<size_t>(program.calls.size(), 1); ++number) {
    if (!program.calls.empty()) {
      const Function& call = program.calls[number];
      verify_expansion(call, {});
      const size_t returned = call.body.results.size() + call.number_results.size();
      const size_t taken = graph.body.params.size() + graph.number_params.size();
      if (returned != taken)
        bad_input(call.body.loc, "this block returns {} values, but the graph takes {}", returned, taken);
    }
    verify_expansion(graph, passed_by(program, number));
  }
}

}  // namespace fuseproof
