// Changes one size of a program into another. A size is written in many places, and some follow from it: an input of
// 2n + 1 elements that is sliced to n, a view of n * n, an index below n. The result is a guess, and may not be valid.

#pragma once

#include "compiler/ir/graph.h"

namespace fuseproof::fuzz {

struct Resizing {
  int64_t from;
  int64_t to;
  bool moves_relatives;                            ///< Whether k * from + r, for a small r, becomes k * to + r.
  int64_t slack = std::min<int64_t>(from / 4, 4);  ///< This is the largest such r.

  int64_t operator()(int64_t number) const;
};

void resize(Function& function, const Resizing& resizing);

inline bool is_axis(std::string_view param) { return param.starts_with("dim"); }

/// Visits the arguments of every statement of the function, with the names of their parameters.
template <class Visit>
void for_each_argument(Function& function, const Visit& visit) {
  for_each_node(function.body, [&](Node& node) {
    for (size_t i = 0; i < node.info().params.size(); ++i) visit(node, node.info().params[i].name, node.args[i]);
  });
}

template <class Visit>
void for_each_integer(Argument& argument, const Visit& visit) {
  std::span whole(&argument, 1);
  for_each_leaf(whole, [&](Argument& leaf) {
    if (auto* integer = std::get_if<int64_t>(&leaf.content)) visit(*integer);
  });
}

}  // namespace fuseproof::fuzz
