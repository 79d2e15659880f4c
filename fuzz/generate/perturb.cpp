#include "fuzz/generate/perturb.h"

#include <algorithm>
#include <cmath>

#include "fuzz/cases/resize.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

/// These change nothing in the language, or have only one value in it.
bool is_fixed(const Param& param) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"non_blocking", "implicit", "sparse_grad", "cudnn_enable", "cudnn_enabled", "dropout_p"});
  return std::ranges::count(kNames, param.name) > 0;
}

void change_operator(Draft& draft, Node& node) {
  const OpInfo& own = node.info();
  std::vector<Op> siblings;
  for (const OpInfo& info : all_ops()) {
    const bool has_form = node.in_place ? info.has_in_place_form : has_functional_form(info);
    const bool is_alike = info.family == own.family &&
                          std::ranges::equal(info.params, own.params, {}, &Param::kind, &Param::kind) &&
                          std::ranges::equal(info.params, own.params, {}, &Param::may_be_none, &Param::may_be_none);
    const bool is_data = info.op == Op::Randn || info.op == Op::Randint || info.op == Op::Load;
    if (is_alike && has_form && !is_data && !is_internal(info.op) && (!node.out() || takes_out(info.op)))
      siblings.push_back(info.op);
  }
  if (!siblings.empty()) node.op = draft.choices().one_of(siblings);
}

/// Another tensor of the same shape and dtype. It is often one that only a look at offsets or strides tells apart.
Argument look_alike(Draft& draft, ValueId value) {
  const TensorType type = draft.type_of(value);
  const size_t rank = type.shape.size();
  if (rank > 1 && type.shape[rank - 1] == type.shape[rank - 2] && draft.choices().percent(40))
    return {draft.add(Op::Transpose, {{value}, integer(-1), integer(-2)}).value_or(value)};
  const bool shares = draft.choices().percent(40);
  const Draft::Value other = draft.pick([&](ValueId v) {
    return v != value && draft.type_of(v).shape == type.shape && draft.type_of(v).dtype == type.dtype &&
           (!shares || draft.may_share_storage(v, value));
  });
  return {other.value_or(value)};
}

void change_list(Draft& draft, ArgumentList& items, const std::function<void(Argument&)>& change_item) {
  if (items.empty()) return;
  Argument& item = items[draft.choices().index_below(items.size())];
  if (items.size() > 1 && draft.choices().percent(35)) {
    std::swap(item, items[draft.choices().index_below(items.size())]);
  } else {
    change_item(item);
  }
}

Argument other_word(Choices& choices, const Param& param) {
  if (param.name == "approximate") return {std::string(choices.one_of({"none", "tanh"}))};
  if (param.name == "reduce") return {std::string(choices.one_of({"sum", "mean", "prod", "amax", "amin"}))};
  return choices.percent(30) ? Argument{} : Argument{std::string(choices.one_of({"trunc", "floor"}))};
}

void change_argument(Draft& draft, const Param& param, const TensorType& first, Argument& argument) {
  Choices& choices = draft.choices();
  if (auto* items = std::get_if<ArgumentList>(&argument.content)) {
    change_list(draft, *items, [&](Argument& item) {
      if (!item.is_none()) change_argument(draft, param, first, item);
    });
  } else if (argument.is_value()) {
    argument = look_alike(draft, argument.value());
  } else if (param.kind == ParamKind::Bool) {
    argument = {!argument.as<bool>()};
  } else if (param.kind == ParamKind::DType) {
    argument = {is_float(argument.dtype_or(first.dtype)) ? draw_float_dtype(draft) : choices.one_of(kAllDTypes)};
  } else if (param.kind == ParamKind::String) {
    argument = other_word(choices, param);
  } else if (is_axis(param.name)) {
    argument = draw_axis(draft, first.shape.size());
  } else if (param.kind == ParamKind::Int || param.kind == ParamKind::Ints) {
    argument = integer((argument.is_none() ? 1 : argument.integer()) + choices.one_of({-1, 1}));
  } else if (param.kind != ParamKind::Tensor) {
    const bool is_near = argument.is_number() && !is_default(argument, param) && choices.percent(70);
    argument = is_near && !wants_positive_number(param) ? near_number(draft, argument)
                                                        : draw_number_for(draft, param, first.dtype);
  }
}

}  // namespace

Argument near_number(Draft& draft, const Argument& number) {
  Choices& choices = draft.choices();
  if (number.is<bool>()) return {!number.as<bool>()};
  if (number.is<int64_t>()) {
    if (choices.percent(25)) return {number.real()};
    return integer(number.integer() == 0 || choices.percent(70) ? number.integer() ^ 1
                                                                : ~number.integer() + (number.integer() > 0 ? 1 : 0));
  }
  if (number.real() == 0 || !std::isfinite(number.real()) || choices.percent(25)) return {-number.real()};
  return {number.real() * (1 + std::ldexp(1.0, -choices.one_of({6, 14, 21, 30, 46})))};
}

void perturb(Draft& draft, Node& node) {
  if (node.callee || !node.blocks.empty() || node.op == Op::Grad) return;
  Choices& choices = draft.choices();
  const std::vector<Param>& params = node.info().params;
  const std::vector<ValueId> operands = node.operands();
  if (choices.percent(15)) {
    change_operator(draft, node);
    return;
  }
  if (params.size() > 1 && node.args[0].is_value() && node.args[1].is_value() && choices.percent(12)) {
    std::swap(node.args[0], node.args[1]);
    return;
  }
  // The arguments that are no tensors are the ones that are overlooked, so they count twice.
  std::vector<size_t> positions;
  for (size_t i = 0; i < params.size(); ++i) {
    if (!is_fixed(params[i])) positions.insert(positions.end(), node.args[i].is_value() ? 1 : 2, i);
  }
  const size_t position = choices.one_of(positions);
  const TensorType first =
      operands.empty() ? TensorType{node.arg("dtype").dtype_or(DType::F32), {}, {}} : draft.type_of(operands[0]);
  change_argument(draft, params[position], first, node.args[position]);
}

}  // namespace fuseproof::fuzz
