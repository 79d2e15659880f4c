// Edits of what the caller sees: calls, parameters, outputs, and the declarations of custom operators.

#include <algorithm>
#include <set>

#include "compiler/ir/custom_op.h"
#include "compiler/types/verifier.h"
#include "fuzz/reduce/edits.h"

namespace fuseproof::fuzz {
namespace {

std::vector<Node*> calls_of(Candidate& candidate, const CustomOp& op) {
  std::vector<Node*> calls;
  for (const Site& site : candidate.sites()) {
    if (site.node().callee.get() == &op) calls.push_back(&site.node());
  }
  return calls;
}

void drop_op_result(Candidate& candidate, CustomOp& op, size_t index) {
  erase_at(op.results, index);
  erase_at(op.body.body.results, index);
  for (Node* call : calls_of(candidate, op)) {
    if (!call->results.empty()) erase_at(call->results, index);
  }
}

void drop_op_parameter(Candidate& candidate, CustomOp& op, size_t index) {
  const std::span before = std::span(op.info.params).first(index);
  if (op.info.params[index].kind == ParamKind::Tensor)
    erase_at(op.operands, static_cast<size_t>(std::ranges::count(before, ParamKind::Tensor, &Param::kind)));
  erase_at(op.info.params, index);
  for (Node* call : calls_of(candidate, op)) erase_at(call->args, index);
}

/// Recognises a generated name, such as "v12" or "a3.1".
bool is_made_up(std::string_view name) {
  return name.size() > 1 && std::string_view("avp").find(name[0]) != std::string_view::npos &&
         name.find_first_not_of("0123456789.", 1) == std::string_view::npos;
}

void rename_values(Function& function) {
  std::set<std::string> taken;
  for (const ValueInfo& value : function.values) {
    if (!is_made_up(value.name)) taken.insert(value.name);
  }
  int count = 0;
  for (ValueInfo& value : function.values) {
    if (!is_made_up(value.name)) continue;
    do {
      value.name = count < 26 ? std::string(1, static_cast<char>('a' + count)) : fmt::format("v{}", count);
      ++count;
    } while (!taken.insert(value.name).second);
  }
}

}  // namespace

bool keep_one_call(Candidate& candidate) {
  std::vector<Function>& calls = candidate.program().calls;
  for (Function& call : calls) {
    if (!candidate.is_chosen()) continue;
    calls = {Function(call)};
    return true;
  }
  return false;
}

bool drop_call(Candidate& candidate) {
  std::vector<Function>& calls = candidate.program().calls;
  for (size_t i = calls.size(); i-- > 0;) {
    if (!candidate.is_chosen()) continue;
    erase_at(calls, i);
    return true;
  }
  return false;
}

bool keep_one_output(Candidate& candidate) {
  std::vector<ValueId>& outputs = candidate.graph().body.results;
  if (candidate.is_chosen()) {
    outputs.clear();
    return true;
  }
  for (const ValueId output : outputs) {
    if (!candidate.is_chosen()) continue;
    outputs = {output};
    return true;
  }
  return false;
}

bool drop_output(Candidate& candidate) {
  std::vector<ValueId>& outputs = candidate.graph().body.results;
  for (size_t i = outputs.size(); i-- > 0;) {
    if (!candidate.is_chosen()) continue;
    erase_at(outputs, i);
    return true;
  }
  return false;
}

bool drop_parameter(Candidate& candidate) {
  Function& graph = candidate.graph();
  std::vector<ValueId>& params = graph.body.params;
  for (size_t i = params.size(); i-- > 0;) {
    // Each of the other parameters is tried in turn as the replacement for its uses, if it has any.
    for (const ValueId replacement : is_used(graph, params[i]) ? params : std::vector{params[i]}) {
      if (!candidate.is_chosen()) continue;
      replace_uses(graph, params[i], replacement);
      erase_at(params, i);
      for (Function& call : candidate.program().calls) erase_at(call.body.results, i);
      return true;
    }
  }
  return false;
}

bool fix_number(Candidate& candidate) {
  Function& graph = candidate.graph();
  for (size_t i = graph.number_params.size(); i-- > 0;) {
    if (!candidate.is_chosen()) continue;
    erase_at(graph.number_params, i);
    for (Function& call : candidate.program().calls) erase_at(call.number_results, i);
    return true;
  }
  for (const Site& site : sites_of(graph)) {
    for (Argument& argument : site.node().args) {
      ArgumentList fixed = {argument};
      bool is_symbolic = false;
      for_each_leaf(fixed, [&](const Argument& leaf) { is_symbolic = is_symbolic || leaf.is_symbolic(); });
      if (!is_symbolic || !candidate.is_chosen()) continue;
      evaluate_numbers(fixed, passed_by(candidate.program(), 0));
      argument = fixed[0];
      return true;
    }
  }
  return false;
}

bool declare_inputs(Candidate& candidate) {
  if (!candidate.is_chosen()) return false;
  Function& graph = candidate.graph();
  const TypeTable types = candidate.types_of(graph);
  for (ValueId param : graph.body.params) graph.values[param].declared_type = types[param];
  candidate.program().calls.clear();
  return true;
}

bool detach_input(Candidate& candidate) {
  for (Function& call : candidate.program().calls) {
    for (ValueId& input : call.body.results) {
      if (!candidate.is_chosen()) continue;
      const TensorType type = candidate.types_of(call)[input];
      input = add_data(call, type);
      return true;
    }
  }
  return false;
}

bool feed_from_caller(Candidate& candidate) {
  Function& graph = candidate.graph();
  std::vector<Function>& calls = candidate.program().calls;
  for (const Site& site : sites_of(graph)) {
    if (site.node().results.empty() || !candidate.is_chosen()) continue;
    std::vector<TypeTable> types;
    for (size_t call = 0; call < candidate.call_count(); ++call) types.push_back(candidate.types_of(graph, call));
    for (ValueId result : site.node().results) {
      if (!is_used(graph, result)) continue;
      graph.body.params.push_back(result);
      if (calls.empty()) graph.values[result].declared_type = types[0][result];
      for (size_t i = 0; i < calls.size(); ++i) calls[i].body.results.push_back(add_data(calls[i], types[i][result]));
    }
    erase_at(site.block.nodes, site.index);
    return true;
  }
  return false;
}

bool trim_custom_op(Candidate& candidate) {
  for (CustomOp* op : candidate.operators()) {
    const size_t results = op->results.size();
    for (size_t i = 0; i < results + op->info.params.size(); ++i) {
      if (!candidate.is_chosen()) continue;
      i < results ? drop_op_result(candidate, *op, i) : drop_op_parameter(candidate, *op, i - results);
      return true;
    }
  }
  return false;
}

void rename_values(Candidate& candidate) {
  // An operator's declaration holds the names of its parameters too, so its body keeps them.
  rename_values(candidate.graph());
  for (Function& call : candidate.program().calls) rename_values(call);
}

}  // namespace fuseproof::fuzz
