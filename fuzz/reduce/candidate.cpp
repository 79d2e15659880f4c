#include "fuzz/reduce/candidate.h"

#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/parser.h"
#include "compiler/types/verifier.h"

namespace fuseproof::fuzz {
namespace {

void add_sites(Function& function, Block& block, std::vector<Site>& sites) {
  for (size_t index = block.nodes.size(); index-- > 0;) {
    sites.push_back({function, block, index});
    for (Block& inner : block.nodes[index].blocks) add_sites(function, inner, sites);
  }
}

}  // namespace

Candidate::Candidate(const std::string& text, size_t choice) : program_(parse_program(text)), choice_(choice) {
  CustomOps callees;
  collect_callees(program_.graph, callees);
  for (const Function& call : program_.calls) collect_callees(call, callees);
  // Operators are constant because programs share them. These were made just now, for this program alone.
  for (const auto& callee : callees) operators_.push_back(const_cast<CustomOp*>(callee.get()));
}

std::vector<Function*> Candidate::functions() {
  std::vector<Function*> all = {&program_.graph};
  for (CustomOp* op : operators_) all.push_back(&op->body);
  for (Function& call : program_.calls) all.push_back(&call);
  return all;
}

std::vector<Site> Candidate::sites() {
  std::vector<Site> all;
  for (Function* function : functions()) add_sites(*function, function->body, all);
  return all;
}

TypeTable Candidate::types_of(const Function& function, size_t call) const {
  if (&function != &program_.graph) {
    const bool is_call =
        std::ranges::any_of(program_.calls, [&](const Function& other) { return &other == &function; });
    return is_call ? infer_types(function, {}) : TypeTable();
  }
  return types_in_call(function, passed_by(program_, call));
}

std::vector<Site> sites_of(Function& function) {
  std::vector<Site> all;
  add_sites(function, function.body, all);
  return all;
}

void replace_uses(Function& function, ValueId from, ValueId to) {
  for_each_use(function, [&](ValueId& use) { use = use == from ? to : use; });
}

bool is_used(Function& function, ValueId value) {
  bool found = false;
  for_each_use(function, [&](ValueId use) { found = found || use == value; });
  return found;
}

ValueId add_value(Function& function) {
  for (size_t number = function.values.size();; ++number) {
    const std::string name = fmt::format("v{}", number);
    if (std::ranges::count(function.values, name, &ValueInfo::name) == 0)
      return function.values.add({name, std::nullopt});
  }
}

ValueId add_data(Function& call, const TensorType& type) {
  const Argument size = Argument::list_of(type.shape);
  const Argument seed{std::ssize(call.body.nodes)};
  const Argument high{int64_t{type.dtype == DType::Bool ? 2 : 10}};
  Node node = is_float(type.dtype) ? make_node(Op::Randn, {size, {type.dtype}, seed})
                                   : make_node(Op::Randint, {{int64_t{0}}, high, size, {type.dtype}, seed});
  node.results = {add_value(call)};
  return call.body.nodes.emplace_back(std::move(node)).results[0];
}

}  // namespace fuseproof::fuzz
