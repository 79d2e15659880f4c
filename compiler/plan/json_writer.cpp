#include <nlohmann/json.hpp>

#include "compiler/ir/printer.h"
#include "compiler/plan/json.h"
#include "compiler/plan/json_names.h"

namespace fuseproof::plan {
namespace {

using Json = nlohmann::ordered_json;

template <class Items, class Convert>
Json array_of(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json affine(const Affine& index) { return {{"offset", index.offset()}, {"strides", index.strides()}}; }

Json with_type(Json object, const TensorType& type) {
  object["dtype"] = name_of(type.dtype);
  object["shape"] = type.shape;
  object["strides"] = type.strides;
  return object;
}

struct StatementWriter {
  const kernel::Kernel& kernel;

  Json body(const kernel::Body& statements) const {
    return array_of(statements,
                    [&](const kernel::Statement& statement) { return std::visit(*this, statement.content); });
  }
  Json operator()(const kernel::Transfer& s) const {
    const char* store = s.adds ? "add" : "store";
    return {{"kind", s.is_store ? store : "load"},
            {"buffer", {kBufferKindNames.at(index_of(s.buffer.kind)), s.buffer.index}},
            {"index", affine(s.index)},
            {"lanes", s.lanes},
            {"lane_stride", s.lane_stride},
            {"vector_width", s.vector_width}};
  }
  Json operator()(const kernel::Compute& s) const {
    return {{"kind", "compute"}, {"result", s.result}, {"op", name_of(s.op)}, {"operands", s.operands}};
  }
  // A float is written as text, since JSON has no infinity or NaN.
  Json operator()(const kernel::Constant& s) const {
    const bool is_real = is_float(kernel.registers[s.result]);
    return {
        {"kind", "constant"}, {"result", s.result}, {"value", is_real ? Json(print_real(s.real)) : Json(s.integer)}};
  }
  Json operator()(const kernel::IndexValue& s) const {
    return {{"kind", "index"}, {"result", s.result}, {"index", affine(s.index)}};
  }
  Json operator()(const kernel::Shuffle& s) const {
    return {{"kind", "shuffle"}, {"result", s.result}, {"source", s.source}, {"lane_mask", s.lane_mask}};
  }
  Json operator()(const kernel::Barrier& /*s*/) const { return {{"kind", "barrier"}}; }
  Json operator()(const kernel::For& s) const { return {{"kind", "for"}, {"var", s.var}, {"body", body(s.body)}}; }
  Json operator()(const kernel::Lookup& s) const {
    return {{"kind", "lookup"}, {"source", s.source}, {"var", s.var}, {"line", s.line}, {"body", body(s.body)}};
  }

  Json operator()(const kernel::Split& s) const {
    return {{"kind", "split"}, {"flat", affine(s.flat)}, {"coordinates", s.coordinates}, {"body", body(s.body)}};
  }
};

Json kernel_json(const kernel::Kernel& kernel) {
  const auto variable = [](const kernel::Variable& v) { return Json{{"name", v.name}, {"extent", v.extent}}; };
  const auto buffer = [](const kernel::OnChipBuffer& b) {
    return Json{{"dtype", name_of(b.dtype)}, {"elements", b.elements}, {"offset", b.offset}};
  };
  return {{"scheduler", kernel.scheduler},
          {"variables", array_of(kernel.variables, variable)},
          {"block_vars", kernel.block_vars},
          {"thread_vars", kernel.thread_vars},
          {"registers", array_of(kernel.registers, [](DType dtype) { return name_of(dtype); })},
          {"shared", array_of(kernel.shared.buffers, buffer)},
          {"shared_bytes", kernel.shared.bytes},
          {"local", array_of(kernel.local.buffers, buffer)},
          {"local_bytes", kernel.local.bytes},
          {"body", StatementWriter{kernel}.body(kernel.body)}};
}

struct PlanWriter {
  const Plan& plan;

  const std::string& name(ValueId value) const { return plan.values[value].name; }
  Json names(const std::vector<ValueId>& values) const {
    return array_of(values, [&](ValueId value) { return name(value); });
  }
  Json sequence(const Sequence& items) const {
    return array_of(items, [&](const Item& item) { return std::visit(*this, item.content); });
  }
  Json accesses(const std::vector<Access>& all) const {
    return array_of(all, [&](const Access& access) {
      Json object = {{"value", name(access.value)}};
      if (access.index) object["index"] = array_of(*access.index, affine);
      if (access.updates) object["updates"] = name(*access.updates);
      if (access.dtype) object["dtype"] = name_of(*access.dtype);
      for (const Lookup& lookup : access.lookups)
        object["lookups"].push_back({{"extent", lookup.extent}, {"stride", lookup.stride}});
      if (!access.loops.empty()) object["loops"] = access.loops;
      for (const Quotient& quotient : access.quotients)
        object["quotients"].push_back({{"dividend", affine(quotient.dividend)}, {"divisor", quotient.divisor}});
      if (!access.guards.empty()) object["guards"] = array_of(access.guards, affine);
      if (access.order) object["order"] = *access.order;
      return object;
    });
  }
  Json tensor(const Tensor& t) const { return with_type({{"value", name(t.value)}, {"offset", t.offset}}, t.type); }

  Json result(const Result& choices) const {
    if (choices.size() == 1) return tensor(choices[0].tensor);
    return array_of(choices, [&](const Choice& choice) {
      Json object = tensor(choice.tensor);
      if (choice.flag) object["flag"] = name(*choice.flag);
      return object;
    });
  }

  Json operator()(const Print& print) const {
    return {{"kind", "print"}, {"line", print.line}, {"tensor", tensor(print.tensor)}};
  }

  Json operator()(const Step& step) const {
    Json object = {{"kind", "step"},
                   {"name", step.name},
                   {"lines", step.lines},
                   {"domain", step.domain},
                   {"reduced_axes", step.reduced_axes},
                   {"reads", accesses(step.reads)},
                   {"writes", accesses(step.writes)}};
    if (step.fused_axes > 0) object["fused_axes"] = step.fused_axes;
    if (step.kernel) object["kernel"] = kernel_json(*step.kernel);
    return object;
  }

  Json operator()(const Branch& branch) const {
    Json object = {{"kind", "branch"}, {"name", branch.name}};
    if (branch.condition) object["condition"] = name(*branch.condition);
    object["element"] = branch.element;
    object["then"] = sequence(branch.then_body);
    object["else"] = sequence(branch.else_body);
    object["phis"] = array_of(branch.phis, [&](const Phi& phi) {
      return Json{{"result", name(phi.result)}, {"then", name(phi.then_value)}, {"else", name(phi.else_value)}};
    });
    return object;
  }

  Json operator()(const Loop& loop) const {
    Json object = {{"kind", "loop"}, {"name", loop.name}, {"trips", loop.trip_count}};
    if (loop.counter) object["counter"] = name(*loop.counter);
    object["carried"] = array_of(loop.carried, [&](const Carried& c) {
      return Json{
          {"initial", name(c.initial)}, {"param", name(c.param)}, {"next", name(c.next)}, {"result", name(c.result)}};
    });
    object["body"] = sequence(loop.body);
    return object;
  }
};

Json space_json(const Space& space) {
  Json object = {{"name", space.name},
                 {"kind", kSpaceKindNames.at(index_of(space.kind))},
                 {"bytes", space.bytes},
                 {"alignment", space.alignment}};
  if (space.tier != Tier::Dram) object["tier"] = name_of(space.tier);
  if (!space.data.empty()) object["data"] = space.data;
  return object;
}

/// Indents the tree, but keeps on one line whatever fits there, so that a value or a statement is a line.
void append_indented(const Json& json, const std::string& indent, std::string& text) {
  constexpr size_t kLineWidth = 150;
  const std::string compact = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (compact.size() <= kLineWidth || !json.is_structured() || (json.is_array() && json[0].is_primitive())) {
    text += compact;
    return;
  }
  text += json.is_array() ? "[" : "{";
  for (auto item = json.begin(); item != json.end(); ++item) {
    text += item == json.begin() ? "\n  " : ",\n  ";
    text += indent;
    if (json.is_object()) text += '"' + item.key() + "\": ";
    append_indented(*item, indent + "  ", text);
  }
  text += "\n" + indent + (json.is_array() ? "]" : "}");
}

}  // namespace

std::string write_json(const Plan& plan) {
  const PlanWriter writer{plan};
  const auto value = [&](const Value& v) {
    Json object = with_type(
        {{"name", v.name}, {"line", v.line}, {"space", plan.spaces[v.space].name}, {"offset", v.offset}}, v.type);
    if (v.is_blank) object["blank"] = true;
    return object;
  };
  Json json = {{"format", kFormatName},
               {"version", kFormatVersion},
               {"graph", plan.graph},
               {"spaces", array_of(plan.spaces, space_json)},
               {"values", array_of(plan.values, value)},
               {"arguments", array_of(plan.arguments, [&](const Tensor& t) { return writer.tensor(t); })},
               {"results", array_of(plan.results, [&](const Result& r) { return writer.result(r); })},
               {"at_entry", writer.names(plan.at_entry)},
               {"at_exit", writer.names(plan.at_exit)},
               {"body", writer.sequence(plan.body)}};
  for (const auto& [tier, bytes] : plan.capacities) json["capacities"][std::string(name_of(tier))] = bytes;
  std::string text;
  append_indented(json, "", text);
  return text + "\n";
}

}  // namespace fuseproof::plan
