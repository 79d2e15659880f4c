#include "fuzz/reduce/traits.h"

#include "compiler/ir/custom_op.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {
namespace {

bool is_number(const Argument& argument, double number) { return argument.is_number() && argument.real() == number; }

/// It gives a fresh tensor with the values of its operand.
bool is_copy(const Node& node) {
  switch (node.op) {
    case Op::Clone:
    case Op::Contiguous: return true;
    case Op::To: return node.arg("copy").integer() != 0;
    case Op::Mul:
    case Op::Div: return is_number(node.args[1], 1);
    case Op::Add:
    case Op::Sub: return is_number(node.args[1], 0);
    default: return false;
  }
}

/// Empty for arithmetic.
std::string memory_trait_of(const Node& node) {
  const Family family = node.info().family;
  if (node.in_place) return family == Family::Indexed ? "indexed-write" : "write";
  if (is_copy(node)) return "copy";
  if (node.callee) return "custom-operator";
  if (node.op == Op::View && !node.arg("dtype").is_none()) return "dtype-view";
  if (node.op == Op::SelectScatter) return "slice_scatter";
  if (node.op == Op::Unfold || node.op == Op::AsStrided || node.op == Op::Expand) return node.name();
  switch (family) {
    case Family::Create: return "constant";
    case Family::View: return "view";
    case Family::Indexed: return node.info().has_in_place_form ? "scatter" : "gather";
    case Family::Move:
    case Family::Effect:
    case Family::Control: return node.name();
    default: return "";
  }
}

struct Survey {
  Traits memory;
  Traits arithmetic;
};

Survey survey(const Program& program) {
  Survey found;
  CustomOps callees;
  collect_callees(program.graph, callees);
  std::vector<const Function*> functions = {&program.graph};
  for (const auto& callee : callees) functions.push_back(&callee->body);
  for (const Function* function : functions) {
    for_each_node(function->body, [&](const Node& node) {
      const std::string trait = memory_trait_of(node);
      if (!trait.empty()) found.memory.insert(trait);
      if (trait.empty() || (trait == "write" && node.info().family == Family::Pointwise))
        found.arithmetic.emplace(node.info().name);
    });
  }
  if (program.calls.size() > 1) found.memory.insert("several-calls");
  for (size_t call = 0; call < program.calls.size(); ++call) {
    const Signature signature = reference::signature_of(program, call);
    if (signature.storages.size() < signature.inputs.size()) found.memory.insert("shared-inputs");
  }
  return found;
}

}  // namespace

Traits traits_of(const Program& program) {
  Survey found = survey(program);
  found.memory.merge(found.arithmetic);
  return std::move(found.memory);
}

Traits telling_traits_of(const Program& program) {
  Survey found = survey(program);
  if (found.memory.contains("write") || found.memory.contains("indexed-write")) {
    for (const char* plain : {"neg", "add", "sub", "mul", "sum"}) found.arithmetic.erase(plain);
  }
  found.memory.merge(found.arithmetic);
  return std::move(found.memory);
}

}  // namespace fuseproof::fuzz
