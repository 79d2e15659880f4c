#include "compiler/types/call_body.h"

#include "compiler/ir/numbers.h"

namespace fuseproof {

Function body_of(const Node& call) {
  Function body = call.callee->body;
  const Passed passed{{}, call.args};
  for_each_node(body.body, [&](Node& node) { evaluate_numbers(node.args, passed); });
  return body;
}

}  // namespace fuseproof
