#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/types/infer.h"

namespace fuseproof::fuzz {

/// Where a statement stands.
struct Site {
  Function& function;
  Block& block;
  size_t index;

  Node& node() const { return block.nodes[index]; }
  auto position() const { return block.nodes.begin() + static_cast<ptrdiff_t>(index); }
};

/// A private copy of a valid program, for one edit to change.
///
/// An edit walks over the changes that it could make, asks `is_chosen()` about each, and makes only the one for which
/// the answer is yes. So an edit is a plain loop, and the reducer tries its changes by counting.
class Candidate {
 public:
  Candidate(const std::string& text, size_t choice);
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;

  bool is_chosen() { return asked_++ == choice_; }

  Program& program() { return program_; }
  Function& graph() { return program_.graph; }
  const std::vector<CustomOp*>& operators() { return operators_; }
  /// The graph, the bodies of the custom operators, and the `inputs` blocks.
  std::vector<Function*> functions();
  /// Lists every statement of those functions. In each, the later ones come first, since fewer others depend on them.
  std::vector<Site> sites();

  size_t call_count() const { return std::max<size_t>(program_.calls.size(), 1); }
  /// The types of the graph or of an `inputs` block, in one call. A custom operator's body has none.
  TypeTable types_of(const Function& function, size_t call = 0) const;

 private:
  Program program_;
  std::vector<CustomOp*> operators_;
  size_t choice_;
  size_t asked_ = 0;
};

std::vector<Site> sites_of(Function& function);

/// Visits each place where the function reads a value: an argument, a `yield` or the `return`.
template <class Visit>
void for_each_use(Function& function, const Visit& visit) {
  for_each_node(function.body, [&](Node& node) {
    for_each_leaf(node.args, [&](Argument& argument) {
      if (argument.is_value()) visit(std::get<ValueId>(argument.content));
    });
    for (Block& block : node.blocks) {
      for (ValueId& result : block.results) visit(result);
    }
  });
  for (ValueId& result : function.body.results) visit(result);
}

void replace_uses(Function& function, ValueId from, ValueId to);
bool is_used(Function& function, ValueId value);

/// A value with a name that the function does not have yet.
ValueId add_value(Function& function);

/// Adds random data of that dtype and shape to an `inputs` block.
ValueId add_data(Function& call, const TensorType& type);

template <class Item>
void erase_at(std::vector<Item>& items, size_t index) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(index));
}

}  // namespace fuseproof::fuzz
