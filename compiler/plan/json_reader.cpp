#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "compiler/ir/error.h"
#include "compiler/plan/json.h"
#include "compiler/plan/json_names.h"
#include "compiler/plan/json_structure.h"
#include "compiler/plan/validate.h"

namespace fuseproof::plan {
namespace {

using Json = nlohmann::json;

/// A place in the document, which knows its path so that an error can name it.
class Field {
 public:
  Field(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  [[noreturn]] void fail(const std::string& cause) const { bad_input({}, "{}: {}", path_, cause); }
  bool has(const char* key) const { return json_.is_object() && json_.contains(key); }
  bool is_text() const { return json_.is_string(); }
  bool is_list() const { return json_.is_array(); }

  Field operator[](const char* key) const {
    if (!has(key)) fail(fmt::format("expected an object with the key \"{}\"", key));
    return {json_[key], path_ + "." + key};
  }

  /// A misspelled key must not pass as a missing one: without its "reads" any step looks safe.
  void allow_only(std::initializer_list<std::string_view> keys) const {
    if (!json_.is_object()) fail("expected an object");
    for (const auto& item : json_.items()) {
      if (std::ranges::find(keys, item.key()) == keys.end()) fail(fmt::format("unknown key \"{}\"", item.key()));
    }
  }

  int64_t integer() const {
    // As in JSON Schema, 64.0 is an integer. From 2^53 on, its last digits may have been lost.
    if (json_.is_number_float()) {
      const auto real = json_.get<double>();
      if (std::abs(real) < 0x1p53 && real == std::trunc(real)) return static_cast<int64_t>(real);
    }
    if (!json_.is_number_integer() || (json_.is_number_unsigned() && json_.get<int64_t>() < 0))
      fail("expected a 64-bit integer");
    return json_.get<int64_t>();
  }
  int64_t integer_or(const char* key, int64_t fallback) const { return has(key) ? (*this)[key].integer() : fallback; }

  template <class T>
  T bounded(int64_t most = std::numeric_limits<int32_t>::max()) const {
    if (integer() < 0 || integer() > most) fail(fmt::format("expected 0 to {}", most));
    return static_cast<T>(integer());
  }

  bool boolean() const {
    if (!json_.is_boolean()) fail("expected true or false");
    return json_.get<bool>();
  }

  std::string text() const {
    if (!is_text()) fail("expected a string");
    return json_.get<std::string>();
  }

  template <class Read>
  auto list(const Read& read) const {
    if (!json_.is_array()) fail("expected a list");
    std::vector<decltype(read(*this))> items;
    items.reserve(json_.size());
    for (size_t i = 0; i < json_.size(); ++i) items.push_back(read(Field(json_[i], fmt::format("{}[{}]", path_, i))));
    return items;
  }

  /// The list under `key`, which may be left out when empty.
  template <class Read>
  auto list(const char* key, const Read& read) const {
    return has(key) ? (*this)[key].list(read) : std::vector<decltype(read(*this))>{};
  }

 private:
  const Json& json_;
  std::string path_;
};

int64_t integer(const Field& field) { return field.integer(); }

template <class Id>
Id id(const Field& field) {
  return field.bounded<Id>();
}

template <class Enum, size_t N>
Enum one_of(const Field& field, const std::array<std::string_view, N>& names) {
  const auto found = std::ranges::find(names, field.text());
  if (found == names.end()) field.fail(fmt::format("\"{}\" is not a known kind", field.text()));
  return static_cast<Enum>(found - names.begin());
}

DType dtype(const Field& field) {
  const auto found = dtype_named(field.text());
  if (!found) field.fail(fmt::format("\"{}\" is not a dtype", field.text()));
  return *found;
}

Affine affine(const Field& field) {
  field.allow_only({"offset", "strides"});
  return Affine(field.integer_or("offset", 0), field.list("strides", integer));
}

TensorType type_of(const Field& field) {
  TensorType type = TensorType::contiguous(dtype(field["dtype"]), field["shape"].list(integer));
  if (field.has("strides")) type.strides = field["strides"].list(integer);
  return type;
}

kernel::ScalarOp scalar_op(const Field& field) {
  for (size_t i = 0; i < kernel::kScalarOpCount; ++i) {
    if (name_of(static_cast<kernel::ScalarOp>(i)) == field.text()) return static_cast<kernel::ScalarOp>(i);
  }
  field.fail(fmt::format("\"{}\" is not an operation", field.text()));
}

kernel::Constant constant(const Field& field) {
  field.allow_only({"kind", "result", "value"});
  kernel::Constant constant{id<kernel::RegId>(field["result"])};
  if (!field["value"].is_text()) {
    constant.integer = field["value"].integer();
    return constant;
  }
  const std::string text = field["value"].text();
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), constant.real);
  if (status != std::errc{} || end != text.data() + text.size()) field["value"].fail("expected a number");
  return constant;
}

kernel::Transfer transfer(const Field& field, const std::string& kind) {
  field.allow_only({"kind", "buffer", "index", "lanes", "lane_stride", "vector_width"});
  const std::vector<Field> buffer = field["buffer"].list([](const Field& part) { return part; });
  if (buffer.size() != 2) field["buffer"].fail("expected a kind and a number");
  return {kind != "load",
          {one_of<kernel::BufferKind>(buffer[0], kBufferKindNames), id<size_t>(buffer[1])},
          affine(field["index"]),
          field["lanes"].list(id<kernel::RegId>),
          field["lane_stride"].integer(),
          field["vector_width"].integer(),
          kind == "add"};
}

kernel::Statement statement(const Field& field) {
  using kernel::RegId;
  const std::string kind = field["kind"].text();
  if (kind == "load" || kind == "store" || kind == "add") return {transfer(field, kind)};
  if (kind == "lookup") {
    field.allow_only({"kind", "source", "var", "line", "body"});
    return {kernel::Lookup{id<RegId>(field["source"]), id<VarId>(field["var"]), id<int>(field["line"]),
                           field["body"].list(statement)}};
  }
  if (kind == "compute") {
    field.allow_only({"kind", "result", "op", "operands"});
    return {kernel::Compute{id<RegId>(field["result"]), scalar_op(field["op"]), field["operands"].list(id<RegId>)}};
  }
  if (kind == "constant") return {constant(field)};
  if (kind == "index") {
    field.allow_only({"kind", "result", "index"});
    return {kernel::IndexValue{id<RegId>(field["result"]), affine(field["index"])}};
  }
  if (kind == "shuffle") {
    field.allow_only({"kind", "result", "source", "lane_mask"});
    return {kernel::Shuffle{id<RegId>(field["result"]), id<RegId>(field["source"]), field["lane_mask"].integer()}};
  }
  if (kind == "barrier") {
    field.allow_only({"kind"});
    return {kernel::Barrier{}};
  }
  if (kind == "for") {
    field.allow_only({"kind", "var", "body"});
    return {kernel::For{id<VarId>(field["var"]), field["body"].list(statement)}};
  }
  if (kind == "split") {
    field.allow_only({"kind", "flat", "coordinates", "body"});
    return {kernel::Split{affine(field["flat"]), field["coordinates"].list(id<VarId>), field["body"].list(statement)}};
  }
  field["kind"].fail(fmt::format("\"{}\" is not a statement", kind));
}

/// A constant is the number that was written, as its register holds it, whether it was written as text or as an
/// integer.
void fit_constants(const Field& field, const IdVector<kernel::RegId, DType>& registers, kernel::Body& body) {
  for (kernel::Statement& statement : body) {
    if (kernel::Body* inner = body_of(statement)) fit_constants(field, registers, *inner);
    auto* constant = std::get_if<kernel::Constant>(&statement.content);
    if (constant == nullptr || !registers.contains(constant->result)) continue;
    auto& [result, integer, real] = *constant;
    if (integer != 0 && is_float(registers[result])) real = static_cast<double>(std::exchange(integer, 0));
    if (registers[result] == DType::F32) real = static_cast<float>(real);
    if (real == 0 || is_float(registers[result])) continue;
    if (real != std::trunc(real) || std::abs(real) > 0x1p53)
      field.fail(fmt::format("the constant {} is for an integer register", real));
    integer = static_cast<int64_t>(std::exchange(real, 0));
  }
}

kernel::Kernel read_kernel(const Field& field) {
  field.allow_only({"scheduler", "variables", "block_vars", "thread_vars", "registers", "shared", "shared_bytes",
                    "local", "local_bytes", "body"});
  kernel::Kernel kernel;
  kernel.scheduler = field["scheduler"].text();
  field["variables"].list([&](const Field& v) {
    v.allow_only({"name", "extent"});
    return kernel.variables.add({v["name"].text(), v["extent"].integer()});
  });
  kernel.block_vars = field["block_vars"].list(id<VarId>);
  kernel.thread_vars = field["thread_vars"].list(id<VarId>);
  field["registers"].list([&](const Field& r) { return kernel.registers.add(dtype(r)); });
  const auto buffer = [](const Field& b) {
    b.allow_only({"dtype", "elements", "offset"});
    return kernel::OnChipBuffer{dtype(b["dtype"]), b["elements"].integer(), b["offset"].integer()};
  };
  kernel.shared = {field["shared"].list(buffer), field["shared_bytes"].integer()};
  if (field.has("local") || field.has("local_bytes"))
    kernel.local = {field.list("local", buffer), field["local_bytes"].integer()};
  kernel.body = field["body"].list(statement);
  fit_constants(field["body"], kernel.registers, kernel.body);
  return kernel;
}

class PlanReader {
 public:
  Plan read(const Field& root) {
    if (!root.has("format") || root["format"].text() != kFormatName) {
      bad_input({}, R"(this is not a plan: it lacks "format": "{}")", kFormatName);
    }
    if (root["version"].integer() != kFormatVersion) {
      bad_input({}, "the plan has format version {}, but this fuseproof reads version {}", root["version"].integer(),
                kFormatVersion);
    }
    root.allow_only({"format", "version", "graph", "spaces", "values", "arguments", "results", "at_entry", "at_exit",
                     "body", "capacities"});
    if (root.has("capacities")) read_capacities(root["capacities"]);
    if (root.has("graph")) plan_.graph = root["graph"].text();
    root["spaces"].list([&](const Field& f) { return declare(spaces_, f, plan_.spaces.add(space(f))); });
    root["values"].list([&](const Field& f) { return declare(values_, f, plan_.values.add(value(f))); });
    plan_.arguments = root.list("arguments", [&](const Field& f) { return tensor(f); });
    plan_.results = root.list("results", [&](const Field& f) { return result(f); });
    plan_.at_entry = root.list("at_entry", [&](const Field& f) { return named(f); });
    plan_.at_exit = root.list("at_exit", [&](const Field& f) { return named(f); });
    plan_.body = sequence(root["body"]);
    return std::move(plan_);
  }

 private:
  template <class Id>
  static Id declare(std::map<std::string, Id>& names, const Field& field, Id id) {
    if (!names.emplace(field["name"].text(), id).second) field["name"].fail("this name is already taken");
    return id;
  }

  template <class Id>
  static Id look_up(const std::map<std::string, Id>& names, const Field& field) {
    const auto found = names.find(field.text());
    if (found == names.end()) field.fail(fmt::format("\"{}\" is not declared", field.text()));
    return found->second;
  }

  ValueId named(const Field& field) const { return look_up(values_, field); }
  std::optional<ValueId> named(const Field& field, const char* key) const {
    return field.has(key) ? std::optional(named(field[key])) : std::nullopt;
  }

  void read_capacities(const Field& field) {
    field.allow_only({name_of(Tier::Dram), name_of(Tier::L1)});
    for (Tier tier : kTiers) {
      const std::string name(name_of(tier));
      if (field.has(name.c_str())) plan_.capacities[tier] = field[name.c_str()].bounded<int64_t>(INT64_MAX);
    }
  }

  static Space space(const Field& field) {
    field.allow_only({"name", "kind", "bytes", "alignment", "data", "tier"});
    return {field["name"].text(),
            one_of<SpaceKind>(field["kind"], kSpaceKindNames),
            field["bytes"].integer(),
            field.integer_or("alignment", Space{}.alignment),
            field.list("data", [](const Field& byte) { return byte.bounded<uint8_t>(255); }),
            field.has("tier") ? one_of<Tier>(field["tier"], kTierNames) : Tier::Dram};
  }

  Value value(const Field& field) const {
    field.allow_only({"name", "line", "space", "offset", "dtype", "shape", "strides", "blank"});
    return {field["name"].text(),
            field.has("line") ? id<int>(field["line"]) : 0,
            look_up(spaces_, field["space"]),
            field.integer_or("offset", 0),
            type_of(field),
            field.has("blank") && field["blank"].boolean()};
  }

  Tensor tensor(const Field& field) const {
    field.allow_only({"value", "offset", "dtype", "shape", "strides", "flag"});
    return {named(field["value"]), field.integer_or("offset", 0), type_of(field)};
  }

  Result result(const Field& field) const {
    const auto choice = [&](const Field& f) { return Choice{tensor(f), named(f, "flag")}; };
    return field.is_list() ? field.list(choice) : Result{choice(field)};
  }

  Access access(const Field& field) const {
    field.allow_only({"value", "index", "updates", "dtype", "lookups", "loops", "quotients", "guards", "order"});
    Access access{named(field["value"]), std::nullopt, named(field, "updates")};
    if (field.has("index")) access.index = field["index"].list(affine);
    if (field.has("dtype")) access.dtype = dtype(field["dtype"]);
    access.lookups = field.list("lookups", [](const Field& f) {
      f.allow_only({"extent", "stride"});
      return Lookup{f["extent"].integer(), f["stride"].integer()};
    });
    access.loops = field.list("loops", integer);
    access.quotients = field.list("quotients", [](const Field& f) {
      f.allow_only({"dividend", "divisor"});
      return Quotient{affine(f["dividend"]), f["divisor"].integer()};
    });
    access.guards = field.list("guards", affine);
    if (field.has("order")) access.order = field["order"].integer();
    return access;
  }

  Step step(const Field& field) const {
    field.allow_only({"kind", "name", "lines", "domain", "reduced_axes", "fused_axes", "reads", "writes", "kernel"});
    const auto read_access = [&](const Field& f) { return access(f); };
    return {field["name"].text(),
            field.list("lines", id<int>),
            field.list("domain", integer),
            field.has("reduced_axes") ? id<size_t>(field["reduced_axes"]) : 0,
            field.list("reads", read_access),
            field.list("writes", read_access),
            field.has("kernel") ? std::optional(read_kernel(field["kernel"])) : std::nullopt,
            field.has("fused_axes") ? id<size_t>(field["fused_axes"]) : 0};
  }

  Branch branch(const Field& field) const {
    field.allow_only({"kind", "name", "condition", "element", "then", "else", "phis"});
    const auto phi = [&](const Field& f) {
      f.allow_only({"result", "then", "else"});
      return Phi{named(f["result"]), named(f["then"]), named(f["else"])};
    };
    return {field["name"].text(),    named(field, "condition"), field.integer_or("element", 0),
            sequence(field["then"]), sequence(field["else"]),   field.list("phis", phi)};
  }

  Loop loop(const Field& field) const {
    field.allow_only({"kind", "name", "trips", "counter", "carried", "body"});
    const auto carried = [&](const Field& f) {
      f.allow_only({"initial", "param", "next", "result"});
      return Carried{named(f["initial"]), named(f["param"]), named(f["next"]), named(f["result"])};
    };
    return {field["name"].text(), field["trips"].integer(), named(field, "counter"), field.list("carried", carried),
            sequence(field["body"])};
  }

  Print print(const Field& field) const {
    field.allow_only({"kind", "line", "tensor"});
    return {id<int>(field["line"]), tensor(field["tensor"])};
  }

  Sequence sequence(const Field& items) const {
    return items.list([&](const Field& field) -> Item {
      const std::string kind = field["kind"].text();
      if (kind == "step") return {step(field)};
      if (kind == "branch") return {branch(field)};
      if (kind == "loop") return {loop(field)};
      if (kind == "print") return {print(field)};
      field["kind"].fail(R"(expected "step", "branch", "loop" or "print")");
    });
  }

  Plan plan_;
  std::map<std::string, SpaceId> spaces_;
  std::map<std::string, ValueId> values_;
};

Json parse(std::string_view text) {
  require_plain_structure(text, "plan");
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte - 1);
    const SourceLoc loc{static_cast<int>(std::ranges::count(before, '\n')) + 1,
                        static_cast<int>(before.size() - (before.rfind('\n') + 1)) + 1};
    const std::string_view cause = error.what();
    bad_input(loc, "invalid JSON{}", cause.substr(std::min(cause.find(": "), cause.size())));
  } catch (const Json::exception& error) {
    bad_input({}, "invalid JSON: {}", error.what());
  }
}

}  // namespace

Plan read_json(std::string_view text) {
  const Json json = parse(text);
  Plan plan = PlanReader().read({json, "plan"});
  validate(plan);
  return plan;
}

}  // namespace fuseproof::plan
