#include "oracle/reference/expansion.h"

#include "oracle/reference/operators.h"

namespace fuseproof::reference {
namespace {

/// A statement by itself, with its operands at the start of some storage. Types do not depend on where they lie.
struct Alone {
  Alone(Node statement, const TypeTable& types) : node(std::move(statement)) {
    for_each_leaf(node.args, [&](Argument& argument) {
      if (argument.is_value()) argument = {tensors.add({0, 0, types[argument.value()]})};
    });
  }

  Node node;
  Tensors tensors;
};

bool is_a_view(const Node& node, const TypeTable& types) {
  const Alone alone(node, types);
  return view_results(alone.node, alone.tensors).has_value();
}

std::vector<TensorType> types_of_results(const Node& node, const TypeTable& types) {
  if (node.in_place || node.op == Op::Print) return {};
  if (node.op == Op::Either) return {types[node.args[1].value()]};
  const Alone alone(node, types);
  const std::optional<std::vector<Tensor>> views = view_results(alone.node, alone.tensors);
  if (!views) return result_types(alone.node, alone.tensors);
  std::vector<TensorType> results;
  for (const Tensor& view : *views) results.push_back(view.type);
  return results;
}

}  // namespace

Function primitive_form(const Function& function, const Passed& passed, derived::Reader reader) {
  return derived::expanded(function, passed, {types_of_results, is_a_view}, reader);
}

derived::Expansion typed_primitive_form(const Function& function, const Passed& passed) {
  return derived::expanded_with_types(function, passed, {types_of_results, is_a_view}, derived::Reader::Reference);
}

}  // namespace fuseproof::reference
