#include "compiler/types/call_body.h"

#include <algorithm>

#include "compiler/ir/numbers.h"

namespace fuseproof {

namespace {

/// The argument, with what the call passes in the place of each of the operator's numbers.
Argument substituted(const Argument& argument, const ArgumentList& passed) {
  if (argument.is<Formula>()) {
    ArgumentList operands = argument.as<Formula>().operands;
    for (Argument& operand : operands) operand = substituted(operand, passed);
    return make_formula(argument.as<Formula>().op, std::move(operands));
  }
  if (!argument.is<ScalarParam>()) return argument;
  const auto& param = argument.as<ScalarParam>();
  const Argument& given = passed.at(param.position);
  if (param.dtype != DType::F64) return given;
  if (!given.is_symbolic()) return {given.real()};
  return dtype_of_symbol(given) == DType::F64 ? given : make_formula(NumberOp::Float, {given});
}

}  // namespace

Function body_of(const Node& call) {
  Function body = call.callee->body;
  // Only the reducer inlines a call whose numbers differ from one call of the graph to the next.
  const bool is_symbolic = std::ranges::any_of(call.args, &Argument::is_symbolic);
  const Passed passed{{}, call.args};
  for_each_node(body.body, [&](Node& node) {
    if (is_symbolic)
      for_each_leaf(node.args, [&](Argument& argument) { argument = substituted(argument, call.args); });
    else
      evaluate_numbers(node.args, passed);
  });
  return body;
}

}  // namespace fuseproof
