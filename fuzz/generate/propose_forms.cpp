// The other forms in which PyTorch offers an operator: over lists, with `out=`, and as a copy of a view.

#include <algorithm>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

/// A tensor of the same dtype and shape. It is often made of the same elements, in another order.
ValueId partner_of(Draft& draft, ValueId x) {
  const TensorType type = draft.type_of(x);
  Value partner;
  if (draft.choices().percent(35)) partner = propose_rearrangement_of(draft, x);
  if (!partner) partner = find_or_make(draft, type.dtype, type.shape);
  return partner.value_or(x);
}

Argument draw_for_each(Draft& draft, const Param& param, const ArgumentList& selves) {
  Choices& choices = draft.choices();
  const DType dtype = draft.type_of(selves[0].value()).dtype;
  if (param.kind == ParamKind::Number)
    return choices.percent(60) ? param.default_value.value_or(Argument{}) : draw_number(draft, dtype);
  const bool has_numbers = param.kind == ParamKind::Operands && (param.name == "exponent" || choices.percent(35));
  const auto number = [&] {
    return param.name == "exponent" ? integer(choices.between(1, 3)) : draw_number(draft, dtype);
  };
  if (has_numbers && choices.percent(60)) return number();
  ArgumentList items;
  for (const Argument& self : selves)
    items.push_back(has_numbers ? number() : Argument{partner_of(draft, self.value())});
  return {items};
}

}  // namespace

void propose_foreach(Draft& draft) {
  Choices& choices = draft.choices();
  const std::optional<Op> op = draw_operator(draft, Family::Foreach);
  if (!op) return;
  const OpInfo& info = info_of(
      choices.percent(40) ? choices.one_of({Op::ForeachAdd, Op::ForeachMul, Op::ForeachSub, Op::ForeachCopy}) : *op);
  ArgumentList selves;
  for (int64_t count = choices.between(1, 3); count > 0; --count) {
    const ValueId x = choices.percent(50) ? draft.pick_input() : draft.pick();
    const auto overlaps = [&](const Argument& other) { return draft.may_overlap(x, other.value()); };
    if (std::ranges::none_of(selves, overlaps)) selves.push_back({x});
  }
  ArgumentList args = {{selves}};
  for (const Param& param : std::span(info.params).subspan(1)) args.push_back(draw_for_each(draft, param, selves));
  Node node = make_node(info.op, std::move(args));
  node.in_place = node.in_place || (draft.swarm().has(Feature::Writes) && choices.percent(65));
  draft.add_statement(std::move(node));
}

void propose_out(Draft& draft) {
  const int64_t before = draft.statements();
  draft.choices().one_of({propose_arithmetic, propose_arithmetic, propose_statement})(draft);
  if (draft.statements() == before) return;
  Node node = draft.history().back();
  if (node.callee || node.results.size() != 1 || !takes_out(node.op) || draft.is_differentiable(node.results[0]))
    return;
  const TensorType type = draft.type_of(node.results[0]);
  const Value out = draft.pick([&](ValueId value) { return value != node.results[0] && draft.type_of(value) == type; });
  if (!out) return;
  draft.take_back_last();
  node.results.clear();
  node.args.push_back({*out});
  draft.add_statement(std::move(node));
}

void propose_view_copy(Draft& draft) {
  const int64_t before = draft.statements();
  if (!propose_view_of(draft, draft.pick()) || draft.statements() == before) return;
  const Node view = draft.history().back();
  for (const OpInfo& info : all_ops()) {
    if (info.family != Family::ViewCopy || base_of(info.op) != view.op || !draft.swarm().allows(info.op)) continue;
    if (view.op == Op::Split && !view.args[1].is<int64_t>()) return;
    draft.take_back_last();
    draft.add(info.op, view.args);
  }
}

}  // namespace fuseproof::fuzz
