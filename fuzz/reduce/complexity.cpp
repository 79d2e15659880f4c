#include "fuzz/reduce/complexity.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/custom_op.h"

namespace fuseproof::fuzz {
namespace {

/// The detail of one bit of a number. The other amounts are in proportion.
constexpr int64_t kBit = 100;

int64_t detail_of_integer(int64_t number) {
  return std::lround(kBit * std::log2(1 + std::abs(static_cast<double>(number)))) + (number < 0 ? kBit / 2 : 0);
}

int64_t detail_of_dtype(DType dtype) {
  if (dtype == DType::F32) return kBit;
  return (dtype == DType::I64 || dtype == DType::F16 ? 2 : 3) * kBit;
}

int64_t detail_of(const Argument& argument) {
  if (argument.is<int64_t>()) return kBit + detail_of_integer(argument.integer());
  if (argument.is<double>()) return (argument.real() == 1 || argument.real() == 0 ? 3 : 4) * kBit;
  if (argument.is<DType>()) return detail_of_dtype(argument.as<DType>());
  if (argument.is<ScalarParam>()) return 16 * kBit;
  if (argument.is<Formula>()) return (16 * kBit) + detail_of({argument.as<Formula>().operands});
  if (!argument.is<ArgumentList>()) return argument.is_value() ? 0 : kBit;
  int64_t total = 0;
  for (const Argument& item : argument.as<ArgumentList>()) total += detail_of(item);
  return total;
}

int64_t detail_of_statement(const Node& node) {
  constexpr std::array kPlainestFirst = {Op::Zero, Op::Neg,    Op::Copy, Op::Add,
                                         Op::Sum,  Op::Arange, Op::Ones, Op::Zeros};
  int64_t total = (std::ranges::find(kPlainestFirst, node.op) - kPlainestFirst.begin()) * kBit;
  for (size_t i = 0; i < node.info().params.size(); ++i) {
    if (!is_default(node.args[i], node.info().params[i])) total += detail_of(node.args[i]);
  }
  return total;
}

/// Returns the weight of its statements.
int64_t add_function(const Function& function, Complexity& total) {
  int64_t statements = 0;
  total.plumbing +=
      std::ssize(function.body.params) + std::ssize(function.body.results) + std::ssize(function.number_params);
  for_each_node(function.body, [&](const Node& node) {
    statements += node.blocks.empty() ? 1 : 2;
    total.plumbing += std::ssize(node.operands());
    for (const Block& block : node.blocks) total.plumbing += std::ssize(block.results);
    total.detail += detail_of_statement(node);
  });
  return statements;
}

std::vector<const Function*> compiled_functions(const Program& program) {
  CustomOps callees;
  collect_callees(program.graph, callees);
  std::vector<const Function*> functions = {&program.graph};
  for (const auto& callee : callees) functions.push_back(&callee->body);
  return functions;
}

}  // namespace

Complexity complexity_of(const Program& program) {
  Complexity total;
  for (const Function* function : compiled_functions(program)) total.statements += add_function(*function, total);
  for (const Function& call : program.calls) {
    const int64_t statements = add_function(call, total);
    total.plumbing += 1 + statements;
  }
  for (ValueId param : program.graph.body.params) {
    if (const auto& type = program.graph.values[param].declared_type)
      total.detail += detail_of_dtype(type->dtype) + detail_of(Argument::list_of(type->shape));
  }
  return total;
}

std::multiset<std::string> operators_of(const Program& program) {
  std::multiset<std::string> names;
  for (const Function* function : compiled_functions(program))
    for_each_node(function->body, [&](const Node& node) { names.insert(node.callee ? "call" : node.name()); });
  return names;
}

}  // namespace fuseproof::fuzz
