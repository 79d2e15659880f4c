#include "compiler/ir/printer.h"

#include <cmath>

#include "compiler/ir/declaration.h"
#include "compiler/ir/numbers.h"

namespace fuseproof {
namespace {

template <class Items, class Print>
std::string comma_separated(const Items& items, const Print& print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return text;
}

std::string print_argument(const Function& function, const Argument& argument) {
  if (argument.is_none()) return "none";
  if (argument.is_value()) return function.name_of(argument.value());
  if (argument.is<ScalarParam>()) return "%" + argument.as<ScalarParam>().name;
  if (argument.is<bool>()) return argument.as<bool>() ? "true" : "false";
  if (argument.is<int64_t>()) return std::to_string(argument.integer());
  if (argument.is<double>()) return print_real(argument.real());
  if (argument.is<DType>()) return std::string(name_of(argument.as<DType>()));
  if (argument.is<std::string>()) return '"' + argument.as<std::string>() + '"';
  const auto print_item = [&](const Argument& item) { return print_argument(function, item); };
  if (argument.is<Formula>())
    return fmt::format("{}({})", name_of(argument.as<Formula>().op),
                       comma_separated(argument.as<Formula>().operands, print_item));
  return '[' + comma_separated(argument.as<ArgumentList>(), print_item) + ']';
}

class Printer {
 public:
  Printer(const Function& function, const TypeTable* types) : function_(function), types_(types) {}

  std::string print(const std::string& heading) {
    text_ = heading + " {" + type_comment(function_.body.params) + "\n";
    block(function_.body, "return", "  ");
    return text_ + "}\n";
  }

 private:
  std::string names(const std::vector<ValueId>& values) const {
    return comma_separated(values, [&](ValueId value) { return function_.name_of(value); });
  }

  std::string type_comment(const std::vector<ValueId>& values) const {
    if (types_ == nullptr || values.empty()) return "";
    return "  # " + comma_separated(values, [&](ValueId value) { return to_string((*types_)[value]); });
  }

  void block(const Block& block, std::string_view terminator, const std::string& indent) {
    for (const Node& node : block.nodes) statement(node, indent);
    ArgumentList results;
    for (ValueId result : block.results) results.push_back({result});
    if (terminator == "return") std::ranges::copy(function_.number_results, std::back_inserter(results));
    if (!results.empty()) {
      const auto print_result = [&](const Argument& result) { return print_argument(function_, result); };
      text_ += fmt::format("{}{} {}\n", indent, terminator, comma_separated(results, print_result));
    } else if (terminator == "return") {
      text_ += indent + "return\n";
    }
  }

  std::string loop_heading(const Node& node) const {
    const std::vector<ValueId>& params = node.blocks[0].params;
    const size_t trips = node.info().params.size() - 1;
    std::string heading = node.op == Op::While ? fmt::format("while {} ", function_.name_of(node.self())) : "";
    heading += fmt::format("for {} in {}", function_.name_of(params[0]), node.args[trips].integer());
    for (size_t i = 1; i < params.size(); ++i) {
      heading += fmt::format("{}{} = {}", i == 1 ? " with (" : ", ", function_.name_of(params[i]),
                             function_.name_of(node.args[trips + i].value()));
    }
    return params.size() > 1 ? heading + ")" : heading;
  }

  void statement(const Node& node, const std::string& indent) {
    text_ += indent;
    if (!node.results.empty()) text_ += names(node.results) + " = ";
    if (node.blocks.empty()) {
      text_ += print_call(function_, node) + type_comment(node.results) + "\n";
      return;
    }
    text_ += (node.op == Op::If ? "if " + function_.name_of(node.self()) : loop_heading(node)) + " {\n";
    block(node.blocks[0], "yield", indent + "  ");
    if (node.op == Op::If && !(node.blocks[1].nodes.empty() && node.blocks[1].results.empty())) {
      text_ += indent + "} else {\n";
      block(node.blocks[1], "yield", indent + "  ");
    }
    text_ += indent + "}\n";
  }

  const Function& function_;
  const TypeTable* types_;
  std::string text_;
};

}  // namespace

std::string print_real(double real) {
  if (std::isnan(real)) return "nan";
  std::string text = fmt::format("{}", real);
  return std::isinf(real) || text.find_first_of(".e") != std::string::npos ? text : text + ".0";
}

std::string print_call(const Function& function, const Node& node) {
  std::string arguments;
  for (size_t i = 0; i < node.info().params.size(); ++i) {
    const Param& param = node.info().params[i];
    const std::string text = print_argument(function, node.args[i]);
    if (param.default_value && text == print_argument(function, *param.default_value)) continue;
    // A shape reads well without its keyword, and so does the lone argument of arange(n).
    const bool is_plain = (node.op == Op::View && param.name == "size") || (node.op == Op::Arange && i == 0);
    const bool by_keyword = (param.default_value && !is_plain) || param.kind == ParamKind::DType;
    arguments += (arguments.empty() ? "" : ", ") + (by_keyword ? param.name + "=" : "") + text;
  }
  if (const std::optional<ValueId> out = node.out()) arguments += ", out=" + function.name_of(*out);
  return fmt::format("{}({})", node.name(), arguments);
}

std::string print_graph(const Function& graph, const TypeTable* types) {
  const auto print_param = [&](ValueId param) {
    const auto& type = graph.values[param].declared_type;
    return graph.name_of(param) + (type ? ": " + to_string(*type) : "");
  };
  std::string params = comma_separated(graph.body.params, print_param);
  for (const ScalarParam& number : graph.number_params)
    params += fmt::format("{}%{}: {}", params.empty() ? "" : ", ", number.name, name_of_number_type(number.dtype));
  return Printer(graph, types).print("graph(" + params + ")");
}

std::string print_operators(const Function& graph, const std::vector<Function>& calls) {
  CustomOps ops;
  for (const Function& call : calls) collect_callees(call, ops);
  collect_callees(graph, ops);
  std::string text;
  for (const auto& op : ops) text += Printer(op->body, nullptr).print(print_declaration(*op)) + "\n";
  return text;
}

std::string print_program(const Program& program) {
  std::string text = print_operators(program.graph, program.calls);

  for (const Function& call : program.calls) text += Printer(call, nullptr).print("inputs") + "\n";
  return text + print_graph(program.graph);
}

}  // namespace fuseproof
