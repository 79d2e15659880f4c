#include "compiler/derived/statement.h"

#include "compiler/derived/definitions.h"

namespace fuseproof::derived {
namespace {

ArgumentList as_list(const Argument& results) {
  return results.is_value() ? ArgumentList{results} : results.as<ArgumentList>();
}

void require_accepted(const Builder& b, const Node& node) {
  if (!node.args[0].is_value()) return;
  const DType dtype = b.dtype(node.args[0]);
  if (!accepts(node.info(), dtype)) bad_input({}, "it is not defined for {}", name_of(dtype));
}

Argument defined(Builder& b, const Node& node) {
  require_accepted(b, node);
  switch (node.info().family) {
    case Family::Pointwise: return define_pointwise(b, node);
    case Family::Reduce: return define_reduction(b, node);
    case Family::Composite: return node.op == Op::TopK ? define_reduction(b, node) : define_layer(b, node);
    case Family::Window: return define_window(b, node);
    default: return define_move(b, node);
  }
}

/// A definition may end in a view, and a result must be all of a storage of its own.
ArgumentList fresh_results(Builder& b, const Node& node) {
  if (!fuseproof::is_derived(node.op)) return as_list(b.add(node));
  ArgumentList results = as_list(defined(b, node));
  for (Argument& result : results) {
    if (!b.is_fresh(result)) result = b(Op::Clone, result);
  }
  return results;
}

/// The in-place form and `out=` compute the whole result, and then store it.
Argument stored(Builder& b, const Node& node, const Argument& destination) {
  Node functional = node;
  functional.in_place = false;
  functional.args.resize(node.info().params.size());
  const bool is_elementwise = node.info().family == Family::Pointwise;
  const std::vector<ValueId> operands = functional.operands();
  for (size_t i = node.in_place ? 1 : 0; i < operands.size(); ++i)
    b.require_apart(destination, {operands[i]}, is_elementwise, node.name());

  const Argument result = fresh_results(b, functional).front();
  const DType from = b.dtype(result);
  const DType to = b.dtype(destination);
  const bool may_narrow = node.in_place && is_float(from) == is_float(to) && to != DType::Bool;
  if (b.shape(result) != b.shape(destination) || (from != to && !may_narrow && (!node.in_place || from != DType::Bool)))
    bad_input({}, "a result of {} cannot be written to {}", to_string(b.type(result)), to_string(b.type(destination)));
  return b(Op::Copy, destination, result);
}

/// The statement that a foreach operator stands for at one place of its lists.
Node member_of(const Builder& b, const Node& node, size_t place) {
  const auto& selves = node.args[0].as<ArgumentList>();
  ArgumentList args = node.args;
  for (Argument& argument : args) {
    if (argument.is_value() && b.rank(argument) > 0) bad_input({}, "a tensor for the whole list must have no axis");
    if (!argument.is<ArgumentList>()) continue;
    if (argument.as<ArgumentList>().size() != selves.size()) bad_input({}, "the lists must be equally long");
    argument = Argument(argument.as<ArgumentList>()[place]);
  }
  Node member = make_node(base_of(node.op), std::move(args));
  member.in_place = node.in_place;
  return member;
}

void require_foreach_overload(const Node& node) {
  const Argument& other = node.args.size() > 1 && node.op != Op::ForeachLerp ? node.args[1] : node.args.back();
  const bool has_tensors =
      other.is<ArgumentList>() && !other.as<ArgumentList>().empty() && other.as<ArgumentList>()[0].is_value();
  const bool takes_one_tensor = node.op == Op::ForeachAdd || node.op == Op::ForeachMul || node.op == Op::ForeachDiv;
  if (other.is_value() && !takes_one_tensor) bad_input({}, "it takes a list of tensors, and not a single one");
  if (node.arg("alpha").is_number() && node.arg("alpha") != argument_of(1) && !has_tensors)
    bad_input({}, "alpha needs a list of tensors");
}

/// A GPU works on all places of the lists at once, so no destination may overlap a tensor at another place.
ArgumentList for_each_member(Builder& b, const Node& node) {
  require_foreach_overload(node);
  std::vector<Node> members;
  for (size_t place = 0; place < node.args[0].as<ArgumentList>().size(); ++place)
    members.push_back(member_of(b, node, place));
  if (members.empty()) bad_input({}, "it needs at least one tensor");
  for (const Node& writer : members) {
    for (const Node& other : members) {
      if (!node.in_place || &writer == &other) continue;
      for (ValueId operand : other.operands()) b.require_apart(writer.args[0], {operand}, false, node.name());
    }
  }
  ArgumentList results;
  for (const Node& member : members) results.push_back(expand_statement(b, member).front());
  return results;
}

}  // namespace

ArgumentList expand_statement(Builder& b, const Node& node) {
  if (!is_derived(node)) return as_list(b.add(node));
  if (node.info().family == Family::Foreach) return for_each_member(b, node);
  if (node.out()) return {stored(b, node, node.args.back())};
  return node.in_place ? ArgumentList{stored(b, node, node.args[0])} : fresh_results(b, node);
}

std::vector<TensorType> result_types(const Node& node, const TypeTable& types, Typing typing) {
  Builder b(typing, Reader::Compiler);
  Node alone = node;
  for_each_leaf(alone.args, [&](Argument& argument) {
    if (argument.is_value()) argument = {b.declare(types[argument.value()])};
  });
  std::vector<TensorType> results;
  for (const Argument& result : expand_statement(b, alone)) results.push_back(b.type(result));
  return results;
}

}  // namespace fuseproof::derived
