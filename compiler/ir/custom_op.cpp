#include "compiler/ir/custom_op.h"

#include <algorithm>

namespace fuseproof {

bool AliasMark::shares_a_set_with(const AliasMark& other) const {
  return std::ranges::find_first_of(sets, other.sets) != sets.end();
}

void collect_callees(const Function& function, CustomOps& found) {
  for_each_node(function.body, [&](const Node& node) {
    if (!node.callee || std::ranges::find(found, node.callee) != found.end()) return;
    collect_callees(node.callee->body, found);
    found.push_back(node.callee);
  });
}

}  // namespace fuseproof
