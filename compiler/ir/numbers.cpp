#include "compiler/ir/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ir/named.h"
#include "compiler/ir/printer.h"

namespace fuseproof {
namespace {

constexpr auto kNumberTypes =
    std::to_array<Named<DType>>({{DType::F64, "float"}, {DType::I64, "int"}, {DType::Bool, "bool"}});

constexpr auto kNumberOps = std::to_array<Named<NumberOp>>({
    {NumberOp::Size, "size"},
    {NumberOp::Int, "int"},
    {NumberOp::Float, "float"},
    {NumberOp::Add, "add"},
    {NumberOp::Sub, "sub"},
    {NumberOp::Mul, "mul"},
    {NumberOp::Div, "div"},
    {NumberOp::FloorDivide, "floor_divide"},
    {NumberOp::Remainder, "remainder"},
    {NumberOp::Min, "min"},
    {NumberOp::Max, "max"},
});

DType dtype_of_number(const Argument& number) {
  if (number.is_symbolic()) return dtype_of_symbol(number);
  if (number.is<bool>()) return DType::Bool;
  return number.is<double>() ? DType::F64 : DType::I64;
}

int64_t size_along(const TensorType& type, int64_t axis) {
  const int64_t rank = std::ssize(type.shape);
  if (axis < -rank || axis >= rank) bad_input({}, "size: {} has no axis {}", to_string(type), axis);
  return type.shape[static_cast<size_t>(axis < 0 ? axis + rank : axis)];
}

int64_t truncated(const Argument& number) {
  if (!number.is<double>()) return number.integer();
  if (!std::isless(std::abs(number.real()), 0x1p63))
    bad_input({}, "int: {} does not fit in 64 bits", print_real(number.real()));
  return static_cast<int64_t>(number.real());
}

int64_t on_integers(NumberOp op, int64_t a, int64_t b) {
  switch (op) {
    case NumberOp::Add: return checked_add(a, b);
    case NumberOp::Sub: return checked_add(a, checked_mul(b, -1));
    case NumberOp::Mul: return checked_mul(a, b);
    case NumberOp::Min: return std::min(a, b);
    case NumberOp::Max: return std::max(a, b);
    default: break;
  }
  const int64_t quotient = b > 0 ? floor_div(a, b) : floor_div(checked_mul(a, -1), checked_mul(b, -1));
  return op == NumberOp::FloorDivide ? quotient : checked_add(a, checked_mul(checked_mul(quotient, b), -1));
}

double on_floats(NumberOp op, double a, double b) {
  switch (op) {
    case NumberOp::Add: return a + b;
    case NumberOp::Sub: return a - b;
    case NumberOp::Mul: return a * b;
    case NumberOp::Min: return std::min(a, b);
    case NumberOp::Max: return std::max(a, b);
    default: return a / b;
  }
}

Argument value_of(Formula formula, const Passed& passed) {
  evaluate_numbers(formula.operands, passed);
  const auto& [op, operands, dtype] = formula;
  const Argument& a = operands.front();
  const Argument& b = operands.back();
  if (op == NumberOp::Size) return {size_along(passed.tensors.at(index_of(a.value())), b.integer())};
  if (op == NumberOp::Int) return {truncated(a)};
  if (op == NumberOp::Float) return {a.real()};
  const bool divides = op == NumberOp::Div || op == NumberOp::FloorDivide || op == NumberOp::Remainder;
  if (divides && b.real() == 0) bad_input({}, "{}: a number is divided by zero", name_of(op));
  return dtype == DType::F64 ? Argument{on_floats(op, a.real(), b.real())}
                             : Argument{on_integers(op, a.integer(), b.integer())};
}

}  // namespace

std::optional<DType> number_type_named(std::string_view name) { return value_in(kNumberTypes, name); }
std::string_view name_of_number_type(DType dtype) { return name_in(kNumberTypes, dtype); }
std::optional<NumberOp> number_op_named(std::string_view name) { return value_in(kNumberOps, name); }
std::string_view name_of(NumberOp op) { return name_in(kNumberOps, op); }

DType dtype_of_symbol(const Argument& symbol) {
  return symbol.is<Formula>() ? symbol.as<Formula>().dtype : symbol.as<ScalarParam>().dtype;
}

Argument make_formula(NumberOp op, ArgumentList operands) {
  if (op == NumberOp::Size) {
    if (operands.size() != 2 || !operands[0].is_value() || !operands[1].is<int64_t>())
      bad_input({}, "size takes a tensor and an axis, as in size(%x, 0)");
    return {Formula{op, std::move(operands)}};
  }
  const bool converts = op == NumberOp::Int || op == NumberOp::Float;
  const auto is_number = [](const Argument& operand) { return operand.is_number() || operand.is_symbolic(); };
  if (operands.size() != (converts ? 1 : 2) || !std::ranges::all_of(operands, is_number))
    bad_input({}, "{} takes {} here", name_of(op), converts ? "one number" : "two numbers");
  if (converts) return {Formula{op, std::move(operands), op == NumberOp::Int ? DType::I64 : DType::F64}};

  const DType first = dtype_of_number(operands[0]);
  const DType second = dtype_of_number(operands[1]);
  const bool has_float = first == DType::F64 || second == DType::F64;
  if (has_float && (op == NumberOp::FloorDivide || op == NumberOp::Remainder))
    bad_input({}, "{} of numbers takes integers; convert with int(...)", name_of(op));
  // Python returns one of the two as it is, so the type would depend on their values.
  if ((op == NumberOp::Min || op == NumberOp::Max) && (first != second || first == DType::Bool))
    bad_input({}, "{} of numbers takes two integers or two floats", name_of(op));
  return {Formula{op, std::move(operands), has_float || op == NumberOp::Div ? DType::F64 : DType::I64}};
}

void evaluate_numbers(ArgumentList& arguments, const Passed& passed) {
  for_each_leaf(arguments, [&](Argument& argument) {
    if (argument.is<Formula>()) {
      argument = value_of(argument.as<Formula>(), passed);
    } else if (argument.is<ScalarParam>()) {
      // A parameter that is declared `float` is one even if the call writes an integer.
      const Argument& given = passed.numbers.at(argument.as<ScalarParam>().position);
      argument = argument.as<ScalarParam>().dtype == DType::F64 ? Argument{given.real()} : given;
    }
  });
}

bool has_symbolic_numbers(const Function& graph) {
  bool found = !graph.number_params.empty();
  for_each_node(graph.body, [&](const Node& node) {
    for_each_leaf(node.args, [&](const Argument& argument) { found = found || argument.is_symbolic(); });
  });
  return found;
}

Function specialised(Function graph, const Passed& passed) {
  if (!has_symbolic_numbers(graph)) return graph;
  if (passed.numbers.size() != graph.number_params.size() || passed.tensors.size() != graph.body.params.size()) {
    bad_input(graph.loc, "the graph takes {} tensors and {} numbers, but is given {} and {}", graph.body.params.size(),
              graph.number_params.size(), passed.tensors.size(), passed.numbers.size());
  }
  for (const auto& [position, name, dtype] : graph.number_params) {
    const DType given = dtype_of_number(passed.numbers[position]);
    if (given != dtype && (given != DType::I64 || dtype != DType::F64))
      bad_input(graph.loc, "%{} is declared as {}, but is given a value of type {}", name, name_of_number_type(dtype),
                name_of_number_type(given));
  }
  graph.number_params.clear();
  for_each_node(graph.body, [&](Node& node) { located_at(node.loc, [&] { evaluate_numbers(node.args, passed); }); });
  return graph;
}

}  // namespace fuseproof
