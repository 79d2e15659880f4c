#include "fuzz/reduce/traits.h"

#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "compiler/types/verifier.h"
#include "fuzz/reduce/candidate.h"
#include "fuzz/reduce/complexity.h"
#include "oracle/reference/interpreter.h"

namespace fuseproof::fuzz {
namespace {

using Names = std::vector<std::string>;

bool is_number(const Argument& argument, double number) { return argument.is_number() && argument.real() == number; }

/// It gives a fresh tensor with the values of its operand.
bool is_copy(const Node& node) {
  switch (node.op) {
    case Op::Clone:
    case Op::Contiguous: return true;
    case Op::To: return node.arg("copy").integer() != 0;
    case Op::Mul:
    case Op::Div: return is_number(node.args[1], 1);
    case Op::Add:
    case Op::Sub: return is_number(node.args[1], 0);
    default: return false;
  }
}

Names names_of(const Node& node) {
  const auto in = [&](auto... classes) { return Names{node.name(), std::string(classes)...}; };
  const Family family = node.info().family;
  if (node.callee) return {"custom-operator"};
  if (node.out()) return {node.name() + ".out"};
  if (node.in_place) return family == Family::Indexed ? in() : in(kAnyWrite);
  if (is_copy(node)) return in(kAnyCopy, kAnyOperator);
  if (node.op == Op::View && !node.arg("dtype").is_none()) return {"dtype-view"};
  // These can make a tensor overlap itself, which no other view does.
  if (node.op == Op::Unfold || node.op == Op::AsStrided || node.op == Op::Expand) return in();
  switch (family) {
    case Family::Create: return in(kAnyConstant);
    case Family::View: return in(kAnyView);
    case Family::Reduce: return in(kAnyReduction, kAnyOperator);
    case Family::Effect:
    case Family::Gradient:
    case Family::Control: return in();
    default: return in(kAnyOperator);
  }
}

Names names_of(DType dtype) {
  Names names = {std::string(name_of(dtype)), std::string(kAnyDtype)};
  if (dtype != DType::Bool) names.emplace(names.begin() + 1, is_float(dtype) ? kAnyFloat : kAnyInteger);
  return names;
}

/// Returns an empty note for an argument that says nothing: a tensor, a default, or a number that every such statement
/// has.
std::string note_on(const Argument& argument, const Param& param) {
  if (param.kind == ParamKind::Data || param.kind == ParamKind::DType || param.name == "seed") return "";
  if (is_default(argument, param)) return "";
  if (argument.is_symbolic()) return param.name + "=passed";
  if (param.kind == ParamKind::Operand && !argument.is_value()) return param.name + "=number";
  if (argument.is<std::string>()) return param.name + "=" + argument.as<std::string>();
  if (argument.is<int64_t>() && argument.integer() < 0) return param.name + "=negative";
  return param.default_value ? param.name : "";
}

void add_statements(Candidate& candidate, std::vector<Trait>& traits) {
  const std::vector<Function>& calls = candidate.program().calls;
  const std::vector<Site> sites = candidate.sites();
  for (size_t number = 0; number < sites.size(); ++number) {
    if (std::ranges::any_of(calls, [&](const Function& call) { return &call == &sites[number].function; })) continue;
    const Node& node = sites[number].node();
    const Names names = names_of(node);
    traits.push_back({Trait::Kind::Statement, names, number});
    for (size_t i = 0; i < node.info().params.size() && !node.callee; ++i) {
      const std::string note = note_on(node.args[i], node.info().params[i]);
      if (note.empty()) continue;
      // What holds for the statement's whole class holds whatever its arguments are.
      traits.push_back({Trait::Kind::Argument, names, number});
      traits.back().names[0] += "." + note;
    }
  }
}

void add_call(const Program& program, size_t call, std::vector<Trait>& traits) {
  constexpr int64_t kMostOfASmallTensor = 7;
  const auto add = [&](const char* name) { traits.push_back({Trait::Kind::Other, {name}}); };
  const Signature signature = reference::signature_of(program, call);
  if (call > 0) add("several-calls");
  for (size_t i = signature.storages.size(); i < signature.inputs.size(); ++i) add("shared-inputs");
  for (const auto& [storage, offset, type] : signature.inputs) {
    if (offset != 0 || !is_contiguous(type.shape, type.strides)) add("strided-input");
  }
  for (const TensorType& type : types_in_call(program.graph, signature.passed())) {
    traits.push_back({Trait::Kind::Dtype, names_of(type.dtype)});
    if (element_count(type.shape) == 0) add("empty");
    for (int64_t count = element_count(type.shape); count > kMostOfASmallTensor; count /= 2) add("large");
    for (auto axes = std::ranges::count_if(type.shape, [](int64_t size) { return size > 1; }); axes > 1; --axes)
      add("several-axes");
  }
}

}  // namespace

std::vector<Trait> traits_of(const std::string& text) {
  Candidate candidate(text, 0);
  std::vector<Trait> traits;
  add_statements(candidate, traits);
  for (size_t call = 0; call < candidate.call_count(); ++call) add_call(candidate.program(), call, traits);
  return traits;
}

Words words_of(const std::vector<Trait>& traits) {
  Words words;
  for (const Trait& trait : traits) words.insert(trait.names.begin(), trait.names.end());
  return words;
}

Words outline_of(const std::string& text) {
  Words words;
  for (const auto& [kind, names, statement] : traits_of(text)) {
    const std::string& widest = names.back();
    if (kind == Trait::Kind::Statement && widest != kAnyOperator && widest != kAnyConstant) words.insert(widest);
    if (widest == "shared-inputs" || widest == "several-calls") words.insert(widest);
  }
  return words;
}

}  // namespace fuseproof::fuzz
