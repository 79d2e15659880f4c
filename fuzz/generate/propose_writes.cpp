#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

/// The source is often another view of the target's own storage.
Argument draw_source(Draft& draft, ValueId target, int64_t tensor_chance) {
  const TensorType type = draft.type_of(target);
  Value source = draft.choices().percent(tensor_chance) ? draft.pick_broadcasting_to(type.shape) : std::nullopt;
  if (source == target) source = draft.pick_broadcasting_to(type.shape);
  // An integer might not hold a float.
  if (source && !is_float(type.dtype) && is_float(draft.type_of(*source).dtype)) source.reset();
  return source ? Argument{*source} : draw_number(draft, type.dtype);
}

/// Any pointwise operator's in-place form, with arguments that may not suit it.
bool propose_rare_write(Draft& draft, ValueId target) {
  std::vector<const OpInfo*> forms;
  for (const OpInfo& info : all_ops()) {
    const bool is_offered =
        info.support == Support::Core || (draft.swarm().has(Feature::ListedOperators) && draft.swarm().allows(info.op));
    if (is_offered && info.has_in_place_form && info.family == Family::Pointwise) forms.push_back(&info);
  }
  const OpInfo& info = *draft.choices().one_of(forms);
  const TensorType type = draft.type_of(target);
  ArgumentList args = {{target}};
  if (info.op == Op::MaskedFill) {
    const Value mask = draft.add(Op::Gt, {{target}, integer(1)});
    return mask && draft.add_in_place(info.op, {{target}, {*mask}, draw_number(draft, type.dtype)});
  }
  if (info.op == Op::Div || info.op == Op::Remainder || info.op == Op::FloorDivide || info.op == Op::Pow) {
    args.push_back(integer(draft.choices().between(1, 3)));
  }
  while (args.size() < info.params.size()) {
    const Param& param = info.params[args.size()];
    if (param.default_value && (args.size() > 1 || param.kind != ParamKind::Operand)) break;
    if (param.kind == ParamKind::Tensor) args.push_back({draft.pick_broadcasting_to(type.shape).value_or(target)});
    if (param.kind != ParamKind::Tensor)
      args.push_back(draw_source(draft, target, param.kind == ParamKind::Operand ? 50 : 0));
  }
  return draft.add_in_place(info.op, std::move(args));
}

}  // namespace

bool propose_write_to(Draft& draft, ValueId target) {
  Choices& choices = draft.choices();
  if (choices.percent(15)) return propose_rare_write(draft, target);
  const Op op = choices.one_of(
      {Op::Add, Op::Add, Op::Add, Op::Mul, Op::Sub, Op::Copy, Op::Copy, Op::Fill, Op::Zero, Op::Neg, Op::Relu});
  ArgumentList args = {{target}};
  if (info_of(op).params.size() > 1) args.push_back(draw_source(draft, target, op == Op::Fill ? 10 : 75));
  if (op == Op::Copy && !args[1].is_value()) args[1] = {add_successor(draft, target)};
  return draft.add_in_place(op, std::move(args)) || draft.add_in_place(Op::Fill, {{target}, integer(1)});
}

void propose_write(Draft& draft) {
  Choices& choices = draft.choices();
  ValueId target = choices.percent(25) ? draft.pick_input() : draft.pick();
  // A rewrite of a statement is likeliest to overlook a later write to what it has read.
  if (const std::vector<Node>& history = draft.history(); !history.empty() && choices.percent(25)) {
    const std::vector<ValueId> read = history.back().operands();
    if (const ValueId operand = read.empty() ? target : choices.one_of(read); draft.is_visible(operand))
      target = operand;
  }
  if (choices.percent(30)) target = draft.pick_alias_of(target);
  const ValueId whole = target;
  if (choices.percent(50)) target = propose_view_of(draft, target).value_or(target);
  if (draft.swarm().has(Feature::Indexed) && choices.percent(30)) {
    propose_scatter_to(draft, target, true);
  } else {
    for (bool again = true; again && propose_write_to(draft, target);) again = choices.percent(25);
  }
  // A write to an intermediate shows only if something reads it.
  if (choices.percent(30)) add_successor(draft, whole);
}

}  // namespace fuseproof::fuzz
