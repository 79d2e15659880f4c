#include "oracle/import/capture_lowering.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "compiler/ir/named.h"
#include "compiler/ir/parser.h"
#include "compiler/plan/json_structure.h"

namespace fuseproof {
namespace {

using Json = nlohmann::json;
using checker::traces::Lines;
using checker::traces::Loop;
using checker::traces::LoopNode;
using checker::traces::Lowering;
using checker::traces::StorageVersion;
using Kind = StorageVersion::Kind;

constexpr auto kKinds = std::to_array<Named<Kind>>({{Kind::Argument, "argument"},
                                                    {Kind::Library, "library"},
                                                    {Kind::Computed, "computed"},
                                                    {Kind::Written, "written"}});

void require(bool condition, std::string_view rule) {
  if (!condition) bad_input({}, "the capture is invalid: {}", rule);
}

/// A float comes as its bits in a list, since JSON has no infinity or NaN.
Argument number(const Json& json) {
  if (json.is_array()) return {std::bit_cast<double>(json.at(0).get<int64_t>())};
  return {json.get<int64_t>()};
}

class LoweringReader {
 public:
  explicit LoweringReader(size_t line_count) : line_count_(line_count) {}

  Lowering read(const Json& json) && {
    lowering_.name = json.at("name");
    for (const Json& each : json.at("versions")) lowering_.versions.push_back(version(each));
    for (const Json& each : json.at("loops")) lowering_.loops.push_back(loop(each));
    for (const Json& each : json.at("views")) {
      const Loop load = loop(each);
      const TensorRef given = tensor(each.at("tensor"), lowering_.versions.size());
      require(load.axes == given.type.shape, "a view has other axes than its tensor");
      lowering_.views.push_back({load, given});
    }
    for (const Json& each : json.at("unchecked")) lowering_.unchecked.push_back({each.at("operation"), lines(each)});
    return std::move(lowering_);
  }

 private:
  Lines lines(const Json& json) const {
    Lines all = json.at("lines");
    require(all.empty() || *all.rbegin() < line_count_, "a line is unknown");
    return all;
  }

  static TensorRef tensor(const Json& json, size_t versions) {
    const std::optional<DType> dtype = dtype_named(json.at(2).get<std::string>());
    TensorRef read{json.at(0), json.at(1), {dtype.value_or(DType::F32), json.at(3), json.at(4)}};
    require(dtype && read.storage < versions && read.type.shape.size() == read.type.strides.size(),
            "a tensor is malformed");
    require_valid_shape(read.type.shape);
    return read;
  }

  /// PyTorch's operators take some arguments that the language's do not, and such a statement has no meaning here.
  static std::optional<Function> statement(const std::string& text, size_t operands) {
    try {
      Function function = parse_lowered_graph(text);
      require(function.body.nodes.size() == 1 && function.body.params.size() == operands, "");
      return function;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  StorageVersion version(const Json& json) const {
    const size_t own = lowering_.versions.size();
    const std::optional<Kind> kind = value_in(kKinds, json.at("kind").get<std::string>());
    StorageVersion read{kind.value_or(Kind::Computed),
                        json.at("name"),
                        json.at("operation"),
                        lines(json),
                        json.at("first"),
                        {},
                        {},
                        {},
                        {}};
    require(kind && read.first <= own && (read.first < own) == (kind == Kind::Written), "a version is malformed");
    read.fills_its_storage = json.at("fills_its_storage");
    read.is_picked = json.at("is_picked");
    if (const Json& whole = json.at("whole"); !whole.is_null()) read.whole = tensor(whole, own + 1);
    if (const Json& home = json.at("home"); !home.is_null()) {
      read.home = {home.at(0), home.at(1), home.at(2)};
      require(!read.whole || home.at(1).size() == read.whole->type.shape.size(),
              "a home has other axes than its tensor");
    }
    for (const Json& each : json.at("operands")) read.operands.push_back(tensor(each, own));
    if (const std::string text = json.at("statement"); !text.empty())
      read.statement = statement(text, read.operands.size());
    return read;
  }

  Loop loop(const Json& json) const {
    Loop read{json.at("name"),
              json.at("operation"),
              lines(json),
              json.at("buffer"),
              json.at("axes"),
              json.at("kept_axes"),
              {},
              json.at("index"),
              json.at("value"),
              dtype_named(json.at("dtype").get<std::string>()),
              json.at("adds"),
              {},
              json.at("defines_its_buffer")};
    for (const Json& each : json.at("nodes")) {
      LoopNode node{each.at(0), each.at(1), dtype_named(each.at(2).get<std::string>()), each.at(3), number(each.at(4))};
      require(std::ranges::all_of(node.operands, [&](size_t operand) { return operand < read.nodes.size(); }),
              "a loop's node comes before its operand");
      read.nodes.push_back(std::move(node));
    }
    for (const Json& each : json.at("claims")) {
      read.claims.push_back({each.at(0), each.at(1)});
      require(read.claims.back().version < lowering_.versions.size(), "a loop claims no version");
    }
    require(std::max(read.index, read.value) < read.nodes.size() && read.kept_axes <= read.axes.size() &&
                std::ranges::all_of(read.axes, [](int64_t extent) { return extent > 0; }),
            "a loop is malformed");
    return read;
  }

  size_t line_count_;
  Lowering lowering_;
};

}  // namespace

Lowering read_lowering(std::string_view text, size_t line_count) {
  plan::require_plain_structure(text, "capture");
  return LoweringReader(line_count).read(Json::parse(text));
}

}  // namespace fuseproof
