#pragma once

#include <functional>
#include <map>

#include "compiler/context.h"
#include "compiler/ir/names.h"

namespace fuseproof {

/// Rebuilds a graph statement by statement, for the passes that expand one statement into several.
class Rewriter {
 public:
  explicit Rewriter(TypedGraph& graph);

  /// Offers each statement of the block to `rewrite`, which calls `keep` or `emit` for what takes its place.
  void rewrite_block(Block& block, const std::function<void(Node&)>& rewrite);

  /// Does the same for every block of the graph, the inner ones first.
  void rewrite_all(const std::function<void(Node&)>& rewrite);

  /// What `action` emits goes to the end of the block.
  void at_end_of(Block& block, const std::function<void()>& action);

  void keep(Node node);

  /// Adds a statement at the line of the one being rewritten, and with a name that follows its result's.
  ValueId emit(Op op, ArgumentList args, std::vector<Keyword> keywords = {});
  void emit_in_place(Op op, ArgumentList args);

  /// Emits a view of that type at `offset` in the storage of `base`, which is itself at `base_offset`.
  ValueId view_at(ValueId base, int64_t base_offset, int64_t offset, const TensorType& type);

  /// Declares a value that a later statement will define.
  ValueId declare(const std::string& name, const TensorType& type);

  /// Makes the statement just emitted define `value`, so that the user's name for it survives.
  void define_last_as(ValueId value);

  /// From here on, uses of `from` become uses of `to`.
  void replace(ValueId from, ValueId to) { replacements_[from] = to; }

  TensorType type_of(ValueId value) const { return graph_.types[value]; }
  std::string name_of(ValueId value) const { return graph_.function.name_of(value); }

 private:
  /// What emitted statements take from the one being rewritten.
  struct Origin {
    SourceLoc loc;
    SourceLoc inlined_at;
    std::string name = "tmp";
  };

  void apply_replacement(ValueId& value) const;
  Node build(Op op, ArgumentList args, std::vector<Keyword> keywords) const;

  TypedGraph& graph_;
  NamePool names_;
  std::map<ValueId, ValueId> replacements_;
  std::vector<Node>* output_ = nullptr;
  Origin origin_;
};

/// Calls `visit` with a reference to each tensor among the statement's arguments.
template <class Visit>
void for_each_operand(Node& node, const Visit& visit) {
  for_each_leaf(node.args, [&](Argument& argument) {
    if (argument.is_value()) visit(std::get<ValueId>(argument.content));
  });
}

}  // namespace fuseproof
