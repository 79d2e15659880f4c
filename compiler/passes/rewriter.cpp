#include "compiler/passes/rewriter.h"

#include <utility>

namespace fuseproof {

Rewriter::Rewriter(TypedGraph& graph) : graph_(graph), origin_{graph.function.body.loc, {}} {}

void Rewriter::apply_replacement(ValueId& value) const {
  if (const auto found = replacements_.find(value); found != replacements_.end()) value = found->second;
}

void Rewriter::rewrite_block(Block& block, const std::function<void(Node&)>& rewrite) {
  std::vector<Node> rewritten;
  std::vector<Node>* outer = std::exchange(output_, &rewritten);
  const Origin outer_origin = origin_;
  for (Node& node : block.nodes) {
    for_each_operand(node, [&](ValueId& operand) { apply_replacement(operand); });
    origin_ = {node.loc, node.inlined_at};
    if (!node.results.empty() || node.in_place) {
      const std::string& name = graph_.function.values[node.in_place ? node.self() : node.results[0]].name;
      origin_.name = name.substr(0, name.find('.', 1));
    }
    rewrite(node);
  }
  for (ValueId& result : block.results) apply_replacement(result);
  block.nodes = std::move(rewritten);
  output_ = outer;
  origin_ = outer_origin;
}

void Rewriter::rewrite_all(const std::function<void(Node&)>& rewrite) {
  const std::function<void(Node&)> inside_out = [&](Node& node) {
    for (Block& inner : node.blocks) rewrite_block(inner, inside_out);
    rewrite(node);
  };
  rewrite_block(graph_.function.body, inside_out);
}

void Rewriter::at_end_of(Block& block, const std::function<void()>& action) {
  std::vector<Node>* outer = std::exchange(output_, &block.nodes);
  action();
  output_ = outer;
}

void Rewriter::keep(Node node) { output_->push_back(std::move(node)); }

Node Rewriter::build(Op op, ArgumentList args, std::vector<Keyword> keywords) const {
  Node node = make_node(op, std::move(args), std::move(keywords));
  node.loc = origin_.loc;
  node.inlined_at = origin_.inlined_at;
  return node;
}

ValueId Rewriter::emit(Op op, ArgumentList args, std::vector<Keyword> keywords) {
  Node node = build(op, std::move(args), std::move(keywords));
  node.results = {declare(origin_.name, infer_results(node, graph_.types).front())};
  keep(std::move(node));
  return output_->back().results[0];
}

void Rewriter::emit_in_place(Op op, ArgumentList args) {
  keep(build(op, std::move(args), {}));
  output_->back().in_place = true;
}

ValueId Rewriter::view_at(ValueId base, int64_t base_offset, int64_t offset, const TensorType& type) {
  if (offset == base_offset && type == type_of(base)) return base;
  const auto strided = [&](const Shape& shape, const Strides& strides, int64_t first) {
    return emit(Op::AsStrided, {{base}, Argument::list_of(shape), Argument::list_of(strides), {first}});
  };
  // An empty view can change its dtype whatever the storage's size, and as_strided sees the whole storage again.
  if (type.dtype != type_of(base).dtype) base = emit(Op::View, {{strided({0}, {1}, 0)}, {type.dtype}});
  return strided(type.shape, type.strides, offset);
}

ValueId Rewriter::declare(const std::string& name, const TensorType& type) {
  // Most passes declare nothing, and so need not know the names.
  if (names_.is_empty()) {
    for (const ValueInfo& value : graph_.function.values) names_.claim(value.name);
  }
  graph_.types.add(type);
  return graph_.function.values.add({names_.claim(name), std::nullopt});
}

void Rewriter::define_last_as(ValueId value) { output_->back().results = {value}; }

}  // namespace fuseproof
