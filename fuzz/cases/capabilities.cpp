#include "fuzz/cases/capabilities.h"

#include <algorithm>
#include <map>

#include "compiler/ir/custom_op.h"
#include "compiler/ir/text.h"
#include "compiler/types/call_body.h"
#include "compiler/types/promotion.h"

namespace fuseproof::fuzz {
namespace {

using enum Capability;

template <class Item>
std::set<Item> look_up(std::span<const std::string> names, const std::map<std::string, Item>& known,
                       std::string_view what) {
  std::set<Item> items;
  for (const std::string& name : names) {
    if (const auto found = known.find(name); found != known.end()) {
      items.insert(found->second);
      continue;
    }
    std::vector<std::string> all;
    all.reserve(known.size());
    for (const auto& entry : known) all.push_back(entry.first);
    bad_input({}, "'{}' is not {}{}", name, what, did_you_mean(name, all));
  }
  return items;
}

bool has_form(const OpInfo& info, bool in_place) {
  return in_place ? info.has_in_place_form : has_functional_form(info);
}

std::string operator_name(const Node& node) {
  return fmt::format("the operator {}", node.callee ? "call" : node.name());
}

/// Adds what an operator needs if it combines its operands element by element.
void add_pointwise_needs(const Node& node, const TypeTable& types, std::set<Capability>& needs) {
  Node plain = node;
  plain.args.resize(node.info().params.size());
  const DType common = operand_dtype(plain, types);
  const Shape& first = types[node.operands().front()].shape;
  for (size_t i = 0; i < node.info().params.size(); ++i) {
    if (!node.args[i].is_value()) continue;
    const TensorType& type = types[node.args[i].value()];
    if (type.shape != first) needs.insert(Broadcasting);
    const bool is_converted_unasked = node.op != Op::To && node.info().params[i].kind != ParamKind::Mask;
    if (is_converted_unasked && type.dtype != common) needs.insert(Promotion);
  }
}

bool has_optional_argument(const Node& node) {
  const std::vector<Param>& params = node.info().params;
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].default_value && !is_default(node.args[i], params[i])) return true;
  }
  return false;
}

std::set<Capability> needs_of(const Node& node, const TypeTable& types) {
  std::set<Capability> needs;
  if (!node.destinations().empty()) needs.insert(Mutation);
  if (node.out()) needs.insert(OutArguments);
  if (node.callee || !node.blocks.empty()) return needs;
  const OpInfo& info = node.info();
  for (size_t i = 0; i < info.params.size(); ++i) {
    if (info.params[i].kind == ParamKind::Operand && node.args[i].is_number()) needs.insert(NumberOperands);
  }
  if (has_optional_argument(node)) needs.insert(OptionalArguments);
  if (info.family == Family::Pointwise || info.family == Family::Write) add_pointwise_needs(node, types, needs);
  if (node.op == Op::View && !node.arg("dtype").is_none()) needs.insert(DtypeViews);

  const std::vector<ValueId> operands = node.operands();
  const auto differs = [&](ValueId other) { return types[other].dtype != types[operands.front()].dtype; };
  if ((node.op == Op::Cat || info.family == Family::Composite) && std::ranges::any_of(operands, differs))
    needs.insert(Promotion);
  return needs;
}

}  // namespace

Capabilities::Capabilities(const std::set<Support>& supported) : dtypes_(kAllDTypes.begin(), kAllDTypes.end()) {
  for (const OpInfo& info : all_ops()) {
    for (bool in_place : {false, true})
      forms_[place_of(info.op, in_place)] = supported.contains(info.support) && has_form(info, in_place);
  }
  for (const Named<Capability>& feature : kCapabilities) {
    if (feature.value <= SeveralCalls) features_.insert(feature.value);
  }
}

const Capabilities& Capabilities::of_our_compiler() {
  static const Capabilities ours = [] {
    Capabilities all({Support::Core, Support::Lowered});
    all.features_.insert({NumberArguments, OutArguments});
    return all;
  }();
  return ours;
}

void Capabilities::list_operators(std::span<const std::string> names) {
  std::map<std::string, size_t> known;
  for (const OpInfo& info : all_ops()) {
    for (bool in_place : {false, true}) {
      if (!is_internal(info.op) && has_form(info, in_place))
        known[fmt::format("{}{}", info.name, in_place ? "_" : "")] = place_of(info.op, in_place);
    }
  }
  forms_.reset();
  for (size_t place : look_up(names, known, "an operator")) forms_.set(place);
}

void Capabilities::list_dtypes(std::span<const std::string> names) {
  std::map<std::string, DType> known;
  for (DType dtype : kAllDTypes) known.emplace(name_of(dtype), dtype);
  dtypes_ = look_up(names, known, "a dtype");
}

void Capabilities::list_features(std::span<const std::string> names) {
  std::map<std::string, Capability> known;
  for (const Named<Capability>& feature : kCapabilities) known.emplace(feature.name, feature.value);
  features_ = look_up(names, known, "a feature");
}

bool Capabilities::has_in_place_operator() const {
  return std::ranges::any_of(all_ops(), [&](const OpInfo& info) { return takes(info.op, true); });
}

bool Capabilities::limits_only_operators() const {
  return dtypes_.size() == kAllDTypes.size() && features_.size() == kCapabilities.size();
}

Capabilities::Lack Capabilities::lack_of(const std::set<Capability>& needs) const {
  for (Capability need : needs) {
    if (!takes(need)) return fmt::format("the feature {}", name_in(kCapabilities, need));
  }
  return std::nullopt;
}

Capabilities::Lack Capabilities::lack_for_type(const TensorType& type) const {
  if (!takes(type.dtype)) return fmt::format("the dtype {}", name_of(type.dtype));
  if (type.shape.empty()) return lack_of({ScalarTensors});
  return element_count(type.shape) == 0 ? lack_of({EmptyTensors}) : std::nullopt;
}

Capabilities::Lack Capabilities::lack_for(const Node& node, const TypeTable& types,
                                          std::span<const TensorType> results) const {
  if (!takes(node.op, node.in_place)) return operator_name(node);
  if (limits_only_operators()) return std::nullopt;
  for (const TensorType& result : results) {
    if (Lack lack = lack_for_type(result)) return lack;
  }
  return lack_of(needs_of(node, types));
}

Capabilities::Lack Capabilities::lack_for_call(const Signature& call) const {
  std::set<Capability> needs;
  if (call.storages.size() < call.inputs.size()) needs.insert(SharedInputs);
  for (const auto& [storage, offset, type] : call.inputs) {
    if (Lack lack = lack_for_type(type)) return lack;
    const auto& [dtype, elements] = call.storages[storage];
    if (!takes(dtype)) return fmt::format("the dtype {}", name_of(dtype));
    if (dtype != type.dtype) needs.insert(DtypeViews);
    const bool fills_its_storage = element_count(type.shape) * size_of(type.dtype) == elements * size_of(dtype);
    if (offset != 0 || !fills_its_storage || !is_contiguous(type.shape, type.strides)) needs.insert(StridedInputs);
  }
  return lack_of(needs);
}

Capabilities::Lack Capabilities::lack_in(const Function& function, const std::vector<TensorType>& arguments) const {
  const TypeTable types = infer_types(function, arguments);
  Lack lack;
  for_each_node(function.body, [&](const Node& node) {
    if (lack) return;
    // The counter of a loop is a tensor like any other, and a statement need not name its results.
    std::vector<TensorType> results = node.blocks.empty() ? infer_results(node, types) : std::vector<TensorType>{};
    if (node.op == Op::For || node.op == Op::While) results.push_back(types[node.blocks[0].params[0]]);
    lack = lack_for(node, types, results);
    if (lack || !node.callee) return;
    // A number that the body is passed counts as given, even if it equals the default.
    for_each_node(node.callee->body.body, [&](const Node& inner) {
      if (!lack && has_optional_argument(inner)) lack = lack_of({OptionalArguments});
    });
    if (lack) return;
    std::vector<TensorType> operands;
    for (ValueId operand : node.operands()) operands.push_back(types[operand]);
    lack = lack_in(body_of(node), operands);
  });
  return lack;
}

Capabilities::Lack Capabilities::lack_of_operator_in(const Function& function) const {
  Lack lack;
  for_each_node(function.body, [&](const Node& node) {
    if (!lack && !takes(node.op, node.in_place)) lack = operator_name(node);
    if (!lack && node.callee) lack = lack_of_operator_in(node.callee->body);
  });
  return lack;
}

Capabilities::Lack Capabilities::lack_for(const Function& graph, std::span<const Signature> calls) const {
  if (limits_only_operators()) return lack_of_operator_in(graph);
  if (has_symbolic_numbers(graph) && !takes(NumberArguments)) return lack_of({NumberArguments});
  if (calls.size() > 1 && !takes(SeveralCalls)) return lack_of({SeveralCalls});
  for (const Signature& call : calls) {
    if (Lack lack = lack_for_call(call)) return lack;
    if (Lack lack = lack_in(specialised(graph, call.passed()), call.types())) return lack;
  }
  return std::nullopt;
}

}  // namespace fuseproof::fuzz
