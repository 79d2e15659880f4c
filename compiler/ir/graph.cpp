#include "compiler/ir/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/numbers.h"
#include "compiler/ir/text.h"

namespace fuseproof {
namespace {

bool is_scalar_param(const Argument& argument, DType dtype) {
  return argument.is_symbolic() && dtype_of_symbol(argument) == dtype;
}

bool is_number(const Argument& argument) { return argument.is_number() || argument.is_symbolic(); }
bool is_integer(const Argument& argument) { return argument.is<int64_t>() || is_scalar_param(argument, DType::I64); }
bool is_index(const Argument& argument) { return argument.is_value() || argument.is_none(); }

template <class Test>
bool is_list_of(const Argument& argument, const Test& test) {
  return argument.is<ArgumentList>() && std::ranges::all_of(argument.as<ArgumentList>(), test);
}

bool is_data(const Argument& argument) { return is_number(argument) || is_list_of(argument, is_data); }

bool fits(const Argument& argument, const Param& param) {
  if (argument.is_none()) return param.may_be_none;
  switch (param.kind) {
    case ParamKind::Tensor:
    case ParamKind::Mask: return argument.is_value();
    case ParamKind::Operand: return argument.is_value() || is_number(argument);
    case ParamKind::Number: return is_number(argument);
    case ParamKind::Int: return is_integer(argument);
    case ParamKind::Ints: return is_integer(argument) || is_list_of(argument, is_integer);
    case ParamKind::Bool: return argument.is<bool>() || is_scalar_param(argument, DType::Bool);
    case ParamKind::DType: return argument.is<DType>();
    case ParamKind::String: return argument.is<std::string>();
    case ParamKind::Data: return is_data(argument);
    case ParamKind::Tensors: return is_list_of(argument, &Argument::is_value);
    case ParamKind::Indices: return is_list_of(argument, is_index);
    case ParamKind::Operands:
      return argument.is_value() || is_number(argument) || is_list_of(argument, &Argument::is_value) ||
             is_list_of(argument, is_number);
  }
  return false;
}

std::string_view describe(ParamKind kind) {
  constexpr std::array kTexts = {"a tensor",
                                 "a bool tensor",
                                 "a tensor or a number",
                                 "a number",
                                 "an integer",
                                 "a list of integers",
                                 "true or false",
                                 "a dtype",
                                 "a string",
                                 "a list of numbers",
                                 "a list of tensors",
                                 "a list of tensors and nones",
                                 "a tensor, a number, or a list of either"};
  return kTexts.at(index_of(kind));
}

size_t position_of_keyword(const OpInfo& info, const std::string& keyword) {
  constexpr std::array<std::string_view, 6> kRefused = {"layout",        "device",        "pin_memory",
                                                        "memory_format", "requires_grad", "reduce"};
  if (auto position = info.position_of(keyword)) return *position;
  // The language writes randn(shape, ...) where aten says `size`.
  if (auto position = info.position_of("size"); position && keyword == "shape" && info.family == Family::Create) {
    return *position;
  }
  if (info.op == Op::Scatter && keyword == "value") return position_of_keyword(info, "src");
  if (std::ranges::find(kRefused, keyword) != kRefused.end()) {
    bad_input({}, "{}: the argument '{}=' is not part of the language", info.name, keyword);
  }
  std::vector<std::string> names;
  for (const Param& param : info.params) names.push_back(param.name);
  bad_input({}, "{} has no argument '{}'; it takes {}{}", info.name, keyword, fmt::join(names, ", "),
            did_you_mean(keyword, names));
}

Node bind_arguments(const OpInfo& info, ArgumentList positional, std::vector<Keyword> keywords) {
  const Op op = info.op;
  if (positional.size() > info.params.size()) {
    bad_input({}, "{} takes at most {} arguments, but has {}", info.name, info.params.size(), positional.size());
  }
  std::vector<std::optional<Argument>> given(info.params.size());
  const auto give = [&](size_t position, Argument argument) {
    if (given[position]) bad_input({}, "{}: '{}' is given twice", info.name, info.params[position].name);
    given[position] = std::move(argument);
  };
  for (size_t i = 0; i < positional.size(); ++i) {
    // aten tells view(x, dtype) from view(x, size) by the argument's type.
    const bool is_dtype_overload = (op == Op::View || op == Op::ViewCopy) && i == 1 && positional[i].is<DType>();
    give(is_dtype_overload ? position_of_keyword(info, "dtype") : i, std::move(positional[i]));
  }
  std::optional<Argument> out;
  for (Keyword& keyword : keywords) {
    if (keyword.name != "out" || info.position_of("out")) {
      give(position_of_keyword(info, keyword.name), std::move(keyword.value));
      continue;
    }
    if (!takes_out(op)) bad_input({}, "{} does not take 'out='", info.name);
    if (!keyword.value.is_value()) bad_input({}, "{}: 'out' must be a tensor", info.name);
    if (std::exchange(out, keyword.value)) bad_input({}, "{}: 'out' is given twice", info.name);
  }

  Node node;
  node.op = op;
  node.in_place = !has_functional_form(info);
  for (size_t i = 0; i < given.size(); ++i) {
    const Param& param = info.params[i];
    const std::optional<Argument>& argument = given[i] ? given[i] : param.default_value;
    if (!argument) bad_input({}, "{} needs the argument '{}'", info.name, param.name);
    if (!fits(*argument, param)) bad_input({}, "{}: '{}' must be {}", info.name, param.name, describe(param.kind));
    node.args.push_back(*argument);
  }
  if (out) node.args.push_back(*out);
  return node;
}

}  // namespace

const OpInfo& Node::info() const { return callee ? callee->info : info_of(op); }

std::string Node::name() const { return std::string(info().name) + (in_place ? "_" : ""); }

const Argument& Node::arg(std::string_view param) const {
  static const Argument none;
  const auto position = info().position_of(param);
  return position ? args.at(*position) : none;
}

std::vector<ValueId> Node::operands() const {
  std::vector<ValueId> values;
  for_each_leaf(args, [&](const Argument& argument) {
    if (argument.is_value()) values.push_back(argument.value());
  });
  return values;
}

std::optional<ValueId> Node::out() const {
  const bool has_out = !callee && info().family != Family::Control && args.size() > info().params.size();
  return has_out ? std::optional(args.back().value()) : std::nullopt;
}

std::vector<ValueId> Node::destinations() const {
  if (const std::optional<ValueId> named = out()) return {*named};
  std::span written = std::span(args).first(in_place ? 1 : 0);
  if (op == Op::BatchNorm && arg("training") != Argument{false}) written = std::span(args).subspan(3, 2);
  std::vector<ValueId> values;
  for_each_leaf(written, [&](const Argument& argument) {
    if (argument.is_value()) values.push_back(argument.value());
  });
  return values;
}

bool Argument::operator==(const Argument& other) const {
  if (content.index() != other.content.index()) return false;
  const auto equals_other = [&]<class T>(const T& own) {
    const T& theirs = other.as<T>();
    if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<uint64_t>(own) == std::bit_cast<uint64_t>(theirs);
    } else if constexpr (std::is_same_v<T, ScalarParam>) {
      return own.position == theirs.position;
    } else if constexpr (std::is_same_v<T, Formula>) {
      return own.op == theirs.op && own.operands == theirs.operands;
    } else {
      return own == theirs;
    }
  };
  return std::visit(equals_other, content);
}

Node make_node(Op op, ArgumentList positional, std::vector<Keyword> keywords) {
  return bind_arguments(info_of(op), std::move(positional), std::move(keywords));
}

Node make_call(std::shared_ptr<const CustomOp> callee, ArgumentList positional, std::vector<Keyword> keywords) {
  Node node = bind_arguments(callee->info, std::move(positional), std::move(keywords));
  node.callee = std::move(callee);
  return node;
}

ArgumentList flat_data(const Argument& data) {
  if (!data.is<ArgumentList>()) return {data};
  ArgumentList numbers;
  for (const Argument& item : data.as<ArgumentList>()) {
    if (item.is<ArgumentList>()) {
      std::ranges::move(flat_data(item), std::back_inserter(numbers));
    } else {
      numbers.push_back(item);
    }
  }
  return numbers;
}

}  // namespace fuseproof
