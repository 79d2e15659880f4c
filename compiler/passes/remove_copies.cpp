#include "compiler/passes/remove_copies.h"

#include <cmath>

#include "compiler/faults/wrong_aliasing.h"
#include "compiler/passes/clone_elision.h"

namespace fuseproof {
namespace {

/// The tensor that the statement returns unchanged. For floats `x + 0` is not one, since -0 + 0 is +0.
std::optional<ValueId> unchanged_operand(const Node& node, const TypeTable& types) {
  const bool commutes = node.op == Op::Add || node.op == Op::Mul;
  if (!commutes && node.op != Op::Sub && node.op != Op::Div) return std::nullopt;
  const bool is_swapped = commutes && node.args[0].is_number();
  const Argument& tensor = node.args[is_swapped ? 1 : 0];
  const Argument& number = node.args[is_swapped ? 0 : 1];
  const DType dtype = types[node.results[0]].dtype;
  if (!tensor.is_value() || !number.is_number() || types[tensor.value()].dtype != dtype) return std::nullopt;
  const bool is_neutral = node.op == Op::Mul || node.op == Op::Div
                              ? number.real() == 1 && node.arg("rounding_mode").is_none()
                              : number.real() == 0 && node.arg("alpha").real() == 1 &&
                                    (!is_float(dtype) || std::signbit(number.real()) == (node.op == Op::Add));
  return is_neutral ? std::optional(tensor.value()) : std::nullopt;
}

std::string objection(const Node& clone, const AliasDb& aliases) {
  const Storage copy = faults::as_seen_by_copy_removal(clone, aliases);
  const Region& source = aliases.regions[clone.self()].front();
  if (copy.escapes) return "it is returned";
  if (copy.is_captured) return "it goes to a branch, loop or custom operator";
  if (copy.is_addressed || (copy.has_views && !is_contiguous(source.type.shape, source.type.strides)))
    return "a view depends on its layout";
  const Storage::Write* write = aliases.write_between(source, aliases.positions.at(&clone), copy.last_use);
  if (write == nullptr || faults::overlooks(*write, copy)) return "";
  return fmt::format("line {} writes its source while it is needed", write->line);
}

}  // namespace

void remove_copies(TypedGraph& graph, Context& context) {
  for_each_node(graph.function.body, [&](Node& node) {
    if (const std::optional<ValueId> operand = unchanged_operand(node, graph.types)) {
      context.made(Pass::RemoveCopies, node.loc.line, "{} changes nothing", node.name());
      node.op = Op::Clone;
      node.args = {{*operand}};
    }
  });
  elide_clones(graph, context, Pass::RemoveCopies, [](const Storage& copy) { return !copy.is_written(); }, objection);
}

}  // namespace fuseproof
