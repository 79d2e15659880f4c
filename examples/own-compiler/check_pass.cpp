// Two passes of our own, one right and one wrong. fuseproof runs each on generated programs.

#include <fuseproof/fuseproof.h>

namespace {

using namespace fuseproof;

/// For floats, -x is x * -1.
void negate_by_multiplying(Function& graph, const TypeTable& types) {
  for_each_node(graph.body, [&](Node& node) {
    if (node.op != Op::Neg || !is_float(types[node.self()].dtype)) return;
    node.args = make_node(Op::Mul, {node.args[0], {int64_t{-1}}}).args;
    node.op = Op::Mul;
  });
}

/// This forgets that the clone or its source may be written, or returned.
void drop_clones(Function& graph, const TypeTable& types) {
  for_each_node(graph.body, [&](Node& node) {
    if (node.op != Op::Clone || !is_contiguous(types[node.self()].shape, types[node.self()].strides)) return;
    node.args.resize(1);
    node.op = Op::Detach;
  });
}

PassTest report(std::string_view name, const GraphRewrite& pass) {
  const PassTest test = test_pass(pass, {.cases = 500});
  fmt::print("{} changed {} of {} programs.\n", name, test.changed, test.cases);
  if (test.counterexample)
    fmt::print("It breaks this one:\n{}{}\n", test.counterexample->program, test.counterexample->explanation);
  return test;
}

}  // namespace

int main() {
  const PassTest right = report("negate_by_multiplying", negate_by_multiplying);
  const PassTest wrong = report("drop_clones", drop_clones);
  return right.changed > 0 && !right.counterexample && wrong.counterexample ? 0 : 1;
}
