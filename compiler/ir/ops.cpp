#include "compiler/ir/ops.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/ir/error.h"
#include "compiler/ir/id.h"

namespace fuseproof {
namespace {

ParamKind kind_named(std::string_view name) {
  constexpr std::array<std::string_view, 13> kNames = {"Tensor",  "Mask",    "Operand", "number", "int",
                                                       "ints",    "bool",    "dtype",   "string", "Data",
                                                       "Tensors", "Indices", "Operands"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) internal_error("the operator table has an unknown parameter kind '{}'", name);
  return static_cast<ParamKind>(found - kNames.begin());
}

Argument default_from(std::string_view text, ParamKind kind) {
  if (kind == ParamKind::String) return {std::string(text)};
  if (kind == ParamKind::Bool) return {text == "true"};
  if (text.find_first_of(".e") == std::string_view::npos) return {int64_t{std::stoi(std::string(text))}};
  double real = 0;
  std::from_chars(text.begin(), text.end(), real);
  return {real};
}

Param parse_param(std::string_view text) {
  const size_t space = text.find(' ');
  const size_t equals = text.find('=');
  Param param;
  param.may_be_none = text[space - 1] == '?';
  param.kind = kind_named(text.substr(0, param.may_be_none ? space - 1 : space));
  param.name = text.substr(0, equals).substr(space + 1);
  if (param.may_be_none) param.default_value = Argument{};
  if (equals != std::string_view::npos) param.default_value = default_from(text.substr(equals + 1), param.kind);
  return param;
}

std::vector<Param> parse_params(std::string_view text) {
  std::vector<Param> params;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(", ", start), text.size());
    params.push_back(parse_param(text.substr(start, end - start)));
    start = end + 2;
  }
  return params;
}

}  // namespace

std::optional<size_t> OpInfo::position_of(std::string_view param) const {
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].name == param) return i;
  }
  return std::nullopt;
}

bool is_default(const Argument& argument, const Param& param) {
  if (!param.default_value || argument.content.index() != param.default_value->content.index()) return false;
  if (argument.is<std::string>()) return argument.as<std::string>() == param.default_value->as<std::string>();
  return argument.is_none() || (argument.is_number() && argument.real() == param.default_value->real());
}

std::span<const OpInfo> all_ops() {
  static const std::vector<OpInfo> table = {
#define FUSEPROOF_OP(id, name, support, family, result, accepts, in_place, params)      \
  {Op::id,           name,     Support::support,    Family::family, ResultRule::result, \
   Accepts::accepts, in_place, parse_params(params)},
#include "compiler/ir/ops.def"
// The derived operators come after the primitive ones.
#include "compiler/ir/derived.def"
#undef FUSEPROOF_OP
  };
  return table;
}

const OpInfo& info_of(Op op) { return all_ops()[index_of(op)]; }

Op base_of(Op op) {
  // Unlike `view`, `view_copy` takes any strides.
  if (op == Op::ViewCopy) return Op::Reshape;
  std::string_view name = info_of(op).name;
  if (info_of(op).family == Family::Foreach) name.remove_prefix(std::string_view("_foreach_").size());
  if (info_of(op).family == Family::ViewCopy) name.remove_suffix(std::string_view("_copy").size());
  return std::ranges::find(all_ops(), name, &OpInfo::name)->op;
}

bool takes_out(Op op) {
  using enum Op;
  // In PyTorch these have no `out=`, or have it only in some forms, or give several results.
  constexpr std::array kWithout = {Relu,     Relu6,      Hardtanh,   LeakyRelu,   Gelu,      Silu,      Elu,
                                   Softplus, LogSigmoid, Mish,       Hardsigmoid, Hardswish, Threshold, MaskedFill,
                                   To,       Clone,      Contiguous, Frexp,       Rsub,      IsNan,     IsInf,
                                   IsFinite, Prod,       Max,        Min};
  constexpr std::array kOthersWith = {Cumsum, Matmul, Mm,          Bmm,    Addmm, Baddbmm,
                                      Cat,    Stack,  IndexSelect, Gather, Tril,  Triu};
  const Family family = info_of(op).family;
  if (family != Family::Pointwise && family != Family::Reduce) return std::ranges::count(kOthersWith, op) > 0;
  return !is_internal(op) && std::ranges::count(kWithout, op) == 0;
}

}  // namespace fuseproof
