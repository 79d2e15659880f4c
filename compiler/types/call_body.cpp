#include "compiler/types/call_body.h"

namespace fuseproof {

Function body_of(const Node& call) {
  Function body = call.callee->body;
  for_each_node(body.body, [&](Node& node) {
    for_each_leaf(node.args, [&](Argument& argument) {
      if (!argument.is<ScalarParam>()) return;
      const Argument& given = call.args[argument.as<ScalarParam>().position];
      argument = argument.as<ScalarParam>().dtype == DType::F64 ? Argument{given.real()} : given;
    });
  });
  return body;
}

}  // namespace fuseproof
