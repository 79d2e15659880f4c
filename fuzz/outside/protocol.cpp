#include "fuzz/outside/protocol.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

#include "compiler/ir/printer.h"
#include "compiler/plan/json_structure.h"
#include "fuzz/cases/script.h"
#include "fuzz/check/prove.h"
#include "fuzz/outside/program_json.h"
#include "oracle/reference/compare.h"

namespace fuseproof::fuzz::protocol {
namespace {

using Json = nlohmann::json;

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string hex_of(const Bytes& bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (uint8_t byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

Json tensors_as_json(const std::vector<TensorRef>& tensors) {
  Json json = Json::array();
  for (const auto& [storage, offset, type] : tensors)
    json.push_back({{"storage", storage},
                    {"offset", offset},
                    {"dtype", name_of(type.dtype)},
                    {"shape", type.shape},
                    {"strides", type.strides}});
  return json;
}

Json number_as_json(const Argument& number, DType dtype) {
  if (dtype == DType::F64) return {{"float", print_real(number.real())}};
  return dtype == DType::Bool ? Json(number.as<bool>()) : Json(number.integer());
}

Json storages_as_json(const std::vector<reference::Storage>& storages) {
  Json json = Json::array();
  for (const reference::Storage& storage : storages)
    json.push_back({{"dtype", name_of(storage.type.dtype)}, {"bytes", hex_of(storage.to_bytes())}});
  return json;
}

Json result_as_json(reference::Call call) {
  for (size_t number = 0; number < call.storages.size(); ++number) call.storages[number] = call.storage(number);
  std::vector<TensorRef> printed;
  for (const auto& [shape, storage] : call.printed) {
    printed.push_back({call.storages.size(), 0, TensorType::contiguous(storage.type.dtype, shape)});
    call.storages.push_back(storage);
  }
  return {{"storages", storages_as_json(call.storages)},
          {"outputs", tensors_as_json(call.outputs)},
          {"printed", tensors_as_json(printed)}};
}

const Json& list_at(const Json& json, const char* key) {
  if (!json.at(key).is_array()) execution_error("\"{}\" is not a list", key);
  return json[key];
}

TensorRef read_tensor(const Json& json, const std::vector<Bytes>& storages) {
  const std::optional<DType> dtype = dtype_named(json.at("dtype").get<std::string>());
  if (!dtype) execution_error("{} is not a dtype", dumped(json["dtype"]));
  TensorRef tensor{json.at("storage"), json.at("offset"), {*dtype, json.at("shape"), json.at("strides")}};
  const auto& [_, shape, strides] = tensor.type;
  if (tensor.storage >= storages.size()) execution_error("there is no storage {}", dumped(json["storage"]));
  if (shape.size() != strides.size() || std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    execution_error("a tensor's shape is negative, or does not match its strides");
  if (std::ranges::count(shape, 0) > 0) return tensor;

  // In doubles, which cannot overflow.
  auto first = static_cast<double>(tensor.offset);
  double last = first;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? first : last) += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
  if (first < 0 ||
      (last + 1) * static_cast<double>(size_of(*dtype)) > static_cast<double>(storages[tensor.storage].size()))
    execution_error("a tensor lies outside its storage");
  return tensor;
}

CallData read_call(const Json& json, const CallData& given) {
  CallData call{{}, given.inputs, {}};
  for (const Json& storage : list_at(json, "storages")) call.storages.push_back(bytes_of(storage));
  for (size_t i = 0; i < given.storages.size(); ++i) {
    if (i >= call.storages.size() || call.storages[i].size() < given.storages[i].size())
      execution_error("storage {}, which is an input's, is missing or has shrunk", i);
  }
  for (const Json& output : list_at(json, "outputs")) call.outputs.push_back(read_tensor(output, call.storages));
  if (!json.contains("printed")) return call;
  for (const Json& printed : list_at(json, "printed")) {
    const TensorRef tensor = read_tensor(printed, call.storages);
    call.printed.push_back({call.storages[tensor.storage], tensor.offset, tensor.type});
  }
  return call;
}

void add_evidence(const Json& json, std::optional<size_t> call, Answer& answer) {
  Evidence evidence{std::nullopt, std::nullopt, call};
  if (json.contains("graph")) evidence.graph = json["graph"].get<std::string>();
  try {
    if (json.contains("plan")) evidence.plan = read_plan(dumped(json["plan"]));
  } catch (const Error& error) {
    execution_error("its plan is invalid: {}", error.what());
  }
  if (json.contains("xla")) evidence.xla = {json["xla"].at("module"), json["xla"].at("assignment")};
  if (evidence.graph || evidence.plan || evidence.xla) answer.evidence.push_back(std::move(evidence));
}

Answer read_answer(const Json& json, const Case& asked) {
  if (json.at("status") == "refused") return {Answer::Status::Refused, json.at("message")};
  if (json["status"] == "invalid") return {Answer::Status::Invalid, json.at("message")};
  if (json["status"] != "ran") execution_error("{} is not a status", dumped(json["status"]));
  const Json& calls = list_at(json, "calls");
  if (calls.size() != asked.calls.size()) execution_error("it has {} calls, not {}", calls.size(), asked.calls.size());
  Answer answer;
  for (size_t i = 0; i < calls.size(); ++i) answer.calls.push_back(read_call(calls[i], asked.calls[i]));
  add_evidence(json, std::nullopt, answer);
  for (size_t i = 0; i < calls.size(); ++i) add_evidence(calls[i], i, answer);
  return answer;
}

/// The last answer is being read. Its capture is a text, or the number of an earlier answer that has the text.
void add_capture(const Json& json, std::vector<Answer>& answers) {
  if (!json.contains("capture")) return;
  Answer& answer = answers.back();
  answer.file = json.at("file");
  if (json["capture"].is_string()) {
    try {
      answer.capture =
          std::make_shared<checker::traces::Capture>(read_verified_capture(json["capture"].get<std::string>()));
    } catch (const Error& error) {
      execution_error("{}", error.what());
    }
  } else if (const size_t other = json["capture"]; other < answers.size()) {
    answer.capture = answers[other].capture;
  }
  if (!answer.capture) execution_error("a capture refers to no earlier one");
}

Stage read_stage(const Json& json) {
  Stage stage{json.at("name"), {}};
  for (const std::string& name : json.value("relaxations", std::vector<std::string>{})) {
    const std::optional<reference::Relaxation> relaxation = reference::relaxation_named(name);
    if (!relaxation) execution_error("'{}' is not a relaxation", name);
    stage.profile.relaxations.insert(*relaxation);
  }
  return stage;
}

std::set<Op> read_whole_operators(const Json& json) {
  std::set<Op> whole;
  if (!json.is_object()) execution_error("\"functional\" is not an object");
  for (const std::string& name : json.value("whole", std::vector<std::string>{})) {
    const auto found = std::ranges::find(all_ops(), name, &OpInfo::name);
    if (found == all_ops().end() || !is_derived(found->op)) execution_error("'{}' is not a derived operator", name);
    whole.insert(found->op);
  }
  return whole;
}

Declaration read_declaration(const Json& json) {
  Declaration declared;
  Capabilities& takes = declared.capabilities;
  const auto list = [&](const char* key, void (Capabilities::*replace)(std::span<const std::string>)) {
    if (!json.contains(key)) return;
    try {
      (takes.*replace)(list_at(json, key).get<std::vector<std::string>>());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      execution_error("among its {}, {}", key, error.what());
    }
  };
  list("operators", &Capabilities::list_operators);
  list("dtypes", &Capabilities::list_dtypes);
  list("features", &Capabilities::list_features);
  if (takes.dtypes().empty()) execution_error("its list of dtypes is empty");
  if (json.contains("operators") && takes.has_in_place_operator() && !takes.takes(Capability::Mutation))
    execution_error("it lists operators that work in place, but not the feature mutation");
  if (json.contains("settings")) json["settings"].get_to(declared.settings);
  for (const auto& [key, values] : declared.settings) {
    if (values.empty()) execution_error("its setting '{}' has no value", key);
  }
  if (!json.contains("cost")) return declared;
  if (!json["cost"].is_number() || json["cost"] < 0) execution_error("its cost is not a number of seconds");
  declared.cost = Seconds(json["cost"].get<double>());
  return declared;
}

template <class Read>
auto read_reply(const std::string& line, std::optional<int64_t> id, const Read& read) {
  constexpr size_t kShown = 80;
  try {
    plan::require_plain_structure(line, "reply");
  } catch (const Error& error) {
    execution_error("{}", error.what());
  }
  const Json json = Json::parse(line, nullptr, false);
  if (!json.is_object()) execution_error("it is not a JSON object: {}", dumped(line.substr(0, kShown)));
  try {
    if (id && json.at("id") != *id) execution_error("it has the id of another request");
    return read(json);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    execution_error("{}", what.substr(what.find("] ") + 2));
  }
}

/// Null if every element has a single value.
Json bounds_as_json(const std::vector<reference::Element>& bounds) {
  if (std::ranges::all_of(bounds, &reference::Element::is_exact)) return nullptr;
  Json json = Json::array();
  for (const reference::Element& bound : bounds) {
    if (bound.is_exact()) {
      json.push_back(nullptr);
    } else {
      json.push_back(Json::array({print_real(bound.low), print_real(bound.high)}));
    }
  }
  return json;
}

}  // namespace

Bytes bytes_of(const std::string& hex) {
  Bytes bytes(hex.size() / 2);
  bool is_hex = hex.size() % 2 == 0;
  for (size_t i = 0; i < bytes.size() && is_hex; ++i)
    is_hex = std::from_chars(&hex[2 * i], &hex[(2 * i) + 2], bytes[i], 16).ptr == &hex[(2 * i) + 2];
  if (!is_hex) execution_error("a storage is not pairs of hex digits");
  return bytes;
}

Case case_of(const Program& program, uint64_t spelling, const TargetOptions& options) {
  Case result;
  Json calls = Json::array();
  std::vector<Signature> signatures;
  for (size_t number = 0; number < reference::call_count(program); ++number) {
    const reference::Call call = reference::make_arguments(program, number);
    signatures.push_back(call.signature());
    result.calls.push_back(call.to_data());
    calls.push_back({{"storages", storages_as_json(call.storages)}, {"inputs", tensors_as_json(call.inputs)}});
    for (const ScalarParam& param : program.graph.number_params)
      calls.back()["numbers"].push_back(number_as_json(call.numbers[param.position], param.dtype));
  }
  result.json = fmt::format(R"({{"spelling":{},"options":{},"graph":{},"calls":{}}})", spelling, dumped(options),
                            graph_as_json(program.graph, signatures), dumped(calls));
  for_each_node(program.graph.body, [&](const Node& /*node*/) { ++result.statements; });
  return result;
}

std::string hello(const TargetSpec& spec, bool will_run, bool only_proves) {
  return dumped({{"type", "hello"},
                 {"protocol", kVersion},
                 {"target", spec.name},
                 {"options", spec.options},
                 {"will_run", will_run},
                 {"only_proves", only_proves}});
}

Handshake read_handshake(const std::string& line) {
  return read_reply(line, std::nullopt, [](const Json& json) {
    if (json.contains("unavailable")) unsupported({}, "{}", json["unavailable"].get<std::string>());
    if (json.contains("bad_usage")) bad_input({}, "{}", json["bad_usage"].get<std::string>());
    if (json.at("protocol") != kVersion)
      execution_error("it speaks protocol {}, and this fuseproof speaks {}", dumped(json["protocol"]), kVersion);
    Handshake handshake{json.at("description"), {}, json.value("baseline", false), json.value("script", "")};
    for (const Json& stage : json.value("stages", Json::array())) handshake.stages.push_back(read_stage(stage));
    if (handshake.stages.empty()) handshake.stages.emplace_back();
    if (!handshake.script_name.empty() && !is_script_name(handshake.script_name))
      execution_error("a script's name is \"repro.\" and an extension");
    handshake.declaration = read_declaration(json);
    if (json.contains("functional")) handshake.functional = read_whole_operators(json["functional"]);
    if (json.contains("screen"))
      handshake.screen = {read_stage(json["screen"]),
                          std::max(json["screen"].at("real_every").get<size_t>(), size_t{1})};
    return handshake;
  });
}

std::string run(int64_t id, const std::string& stage, std::span<const Case* const> cases) {
  std::string list;
  for (const Case* one : cases) list += (list.empty() ? "" : ",") + one->json;
  return fmt::format(R"({{"type":"run","id":{},"stage":{},"cases":[{}]}})", id, dumped(stage), list);
}

std::vector<Answer> read_answers(const std::string& line, int64_t id, std::span<const Case* const> cases) {
  return read_reply(line, id, [&](const Json& json) {
    const Json& results = list_at(json, "results");
    if (results.size() != cases.size()) execution_error("it has {} results, not {}", results.size(), cases.size());
    std::vector<Answer> answers;
    answers.reserve(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) {
      answers.push_back(read_answer(results[i], *cases[i]));
      add_capture(results[i], answers);
    }
    return answers;
  });
}

std::string script(int64_t id, const Case& program, const std::vector<reference::Call>& expected, HeldTo held_to) {
  Json results = nullptr;
  Json bounds = Json::array();
  for (const reference::Call& call : expected) {
    if (held_to == HeldTo::Reference) results.push_back(result_as_json(call));
    const reference::Bounds all = reference::bounds_of(call);
    Json& json = bounds.emplace_back();
    json["samples"] = call.samples;
    for (const auto& [key, tensors] :
         {std::pair{"outputs", &all.outputs}, {"storages", &all.storages}, {"printed", &all.printed}}) {
      json[key] = Json::array();
      for (const auto& tensor : *tensors) json[key].push_back(bounds_as_json(tensor));
    }
  }
  return fmt::format(R"({{"type":"script","id":{},"case":{},"bounds":{},"expected":{}}})", id, program.json,
                     dumped(bounds), dumped(results));
}

std::string read_script(const std::string& line, int64_t id) {
  return read_reply(line, id, [](const Json& json) {
    if (json.contains("refused")) unsupported({}, "the target refuses it: {}", json["refused"].get<std::string>());
    return json.at("text").get<std::string>();
  });
}

}  // namespace fuseproof::fuzz::protocol
