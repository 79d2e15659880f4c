#include "fuzz/outside/program_json.h"

#include <nlohmann/json.hpp>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/printer.h"
#include "compiler/types/call_body.h"
#include "compiler/types/infer.h"
#include "compiler/types/verifier.h"

namespace fuseproof::fuzz::protocol {
namespace {

using Json = nlohmann::ordered_json;

class Writer {
 public:
  Writer(const Function& function, std::vector<Passed> calls, std::vector<TypeTable> types)
      : function_(function), calls_(std::move(calls)), types_(std::move(types)) {}

  Json block(const Block& block) const {
    Json json = {{"params", defined(block.params)}, {"statements", Json::array()}, {"results", Json::array()}};
    for (const Node& node : block.nodes) json["statements"].push_back(statement(node));
    for (ValueId result : block.results) json["results"].push_back(function_.values[result].name);
    return json;
  }

 private:
  Json defined(const std::vector<ValueId>& values) const {
    Json all = Json::array();
    for (ValueId value : values) {
      Json types = Json::array();
      for (const TypeTable& table : types_) {
        const TensorType& type = table[value];
        types.push_back({{"dtype", name_of(type.dtype)}, {"shape", type.shape}, {"strides", type.strides}});
      }
      all.push_back({{"name", function_.values[value].name}, {"types", types}});
    }
    return all;
  }

  Json argument(const Argument& given) const {
    if (given.is_none()) return nullptr;
    if (given.is_value()) return {{"value", function_.values[given.value()].name}};
    if (given.is<ScalarParam>()) return {{"number", given.as<ScalarParam>().name}};
    if (given.is<Formula>())
      return {{"apply", name_of(given.as<Formula>().op)}, {"to", argument({given.as<Formula>().operands})}};
    if (given.is<bool>()) return given.as<bool>();
    if (given.is<int64_t>()) return given.integer();
    // As text, because JSON has no infinity or NaN, and many of its readers take 1.0 for 1.
    if (given.is<double>()) return {{"float", print_real(given.real())}};
    if (given.is<DType>()) return {{"dtype", name_of(given.as<DType>())}};
    if (given.is<std::string>()) return given.as<std::string>();
    Json items = Json::array();
    for (const Argument& item : given.as<ArgumentList>()) items.push_back(argument(item));
    return items;
  }

  Json statement(const Node& node) const {
    Json json = {{"op", node.callee ? "call" : node.name()},
                 {"line", node.loc.line},
                 {"args", Json::object()},
                 {"defaults", Json::array()},
                 {"results", defined(node.results)}};
    const std::vector<Param>& params = node.info().params;
    for (size_t i = 0; i < params.size(); ++i) {
      const Json& given = json["args"][params[i].name] = argument(node.args[i]);
      if (const auto& usual = params[i].default_value; usual && given == argument(*usual))
        json["defaults"].push_back(params[i].name);
    }
    if (node.op == Op::For || node.op == Op::While)
      json["args"]["carried"] = argument({ArgumentList(node.args.begin() + std::ssize(params), node.args.end())});
    if (node.out()) json["args"]["out"] = argument(node.args.back());
    for (const Block& inner : node.blocks) json["blocks"].push_back(block(inner));
    if (node.callee) json["operator"] = callee(node);
    return json;
  }

  Json callee(const Node& call) const {
    const CustomOp& op = *call.callee;
    std::vector<TypeTable> types;
    std::vector<Passed> calls;
    for (size_t i = 0; i < types_.size(); ++i) {
      Node valued = call;
      evaluate_numbers(valued.args, calls_[i]);
      Passed& passed = calls.emplace_back(Passed{{}, valued.args});
      for (ValueId operand : call.operands()) passed.tensors.push_back(types_[i][operand]);
      types.push_back(infer_types(body_of(valued), passed.tensors));
    }
    Json params = Json::array();
    size_t tensors = 0;
    for (const Param& param : op.info.params) {
      const bool is_tensor = param.kind == ParamKind::Tensor;
      const char* number = param.kind == ParamKind::Int ? "int" : "float";
      const char* type = param.kind == ParamKind::Bool ? "bool" : number;
      const bool is_marked = is_tensor && op.operands.at(tensors++).is_written;
      const bool may_write = op.kind == AliasKind::Schema ? is_marked : is_tensor && op.kind != AliasKind::Pure;
      params.push_back({{"name", param.name}, {"type", is_tensor ? "Tensor" : type}, {"may_write", may_write}});
    }
    return {{"name", op.name},
            {"alias", kAliasKindNames.at(index_of(op.kind))},
            {"params", params},
            {"body", Writer(op.body, std::move(calls), std::move(types)).block(op.body.body)}};
  }

  const Function& function_;
  std::vector<Passed> calls_;
  std::vector<TypeTable> types_;
};

}  // namespace

std::string graph_as_json(const Function& graph, const std::vector<Signature>& calls) {
  std::vector<TypeTable> types;
  std::vector<Passed> passed;
  for (const Signature& call : calls) types.push_back(types_in_call(graph, passed.emplace_back(call.passed())));
  Json json = Writer(graph, std::move(passed), std::move(types)).block(graph.body);
  for (const ScalarParam& number : graph.number_params)
    json["numbers"].push_back({{"name", number.name}, {"type", name_of_number_type(number.dtype)}});
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace fuseproof::fuzz::protocol
