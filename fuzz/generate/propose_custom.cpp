#include <algorithm>

#include "compiler/ir/custom_op.h"
#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {
namespace {

using Value = Draft::Value;

/// Draws a body for the operands. Its draft knows what the body really does, so the declaration can be true.
void draw_body(Draft& body, const Draft& caller, const std::vector<ValueId>& operands) {
  Choices& choices = body.choices();
  std::vector<ValueId>& params = body.function().body.params;
  for (size_t i = 0; i < operands.size(); ++i) {
    std::vector<Region> regions;
    for (size_t other = 0; other <= i; ++other) {
      if (caller.may_share_storage(operands[i], operands[other])) regions.push_back({static_cast<StorageId>(other)});
    }
    // A body that knows where its argument lies can reach beyond it, with `as_strided`.
    const std::vector<Region>& known = caller.regions_of(operands[i]);
    if (operands.size() == 1 && known.size() == 1 && known[0].offset) {
      regions = {{regions[0].storage, known[0].offset, known[0].type}};
      body.set_bytes_of(regions[0].storage, caller.bytes_of(known[0].storage));
    }
    params.push_back(body.declare(caller.type_of(operands[i]), regions));
  }
  if (choices.percent(25)) propose_as_strided_of(body, params[0]);
  if (choices.percent(50)) propose_write(body);
  for (int64_t count = choices.between(0, 2); count > 0; --count) propose_statement(body);
  for (auto count = choices.one_of({0, 1, 1, 1, 2, 2}); count > 0; --count) {
    const std::vector<ValueId>& results = body.function().body.results;
    const bool shares = !results.empty() && choices.percent(40);
    const ValueId value = shares ? results[0] : body.pick();
    const Value result = !shares && choices.percent(50) ? add_successor(body, value) : propose_view_of(body, value);
    body.function().body.results.push_back(result.value_or(value));
  }
}

/// Marks the operator as closely as its body allows, and then picks a kind that promises no more than that.
void declare_aliasing(Draft& body, CustomOp& op) {
  const std::vector<ValueId>& results = body.function().body.results;
  bool is_pure = true;
  op.results.resize(results.size());
  for (ValueId param : body.function().body.params) {
    const std::string set(1, static_cast<char>('a' + index_of(param)));
    AliasMark& mark = op.operands.emplace_back(AliasMark{{}, body.may_be_written(param)});
    for (size_t r = 0; r < results.size(); ++r) {
      if (!body.may_share_storage(param, results[r])) continue;
      op.results[r].sets.push_back(set);
      mark.sets = {set};
    }
    if (mark.is_written) mark.sets = {set};
    is_pure = is_pure && mark.sets.empty();
  }
  const bool results_share = results.size() == 2 && body.may_share_storage(results[0], results[1]);
  for (AliasMark& mark : op.results) {
    if (results_share || (!mark.sets.empty() && body.choices().percent(20))) mark = {.sets = {}, .is_wildcard = true};
  }
  const AliasKind strictest = is_pure && !results_share ? AliasKind::Pure : AliasKind::Schema;
  op.kind =
      body.choices().one_of({AliasKind::Conservative, AliasKind::Inputs, AliasKind::Schema, strictest, strictest});
  if (body.has_side_effects()) op.kind = AliasKind::Conservative;
  if (op.kind == AliasKind::Schema) return;
  std::ranges::fill(op.operands, AliasMark{});
  std::ranges::fill(op.results, AliasMark{});
}

/// Turns the first number that a pointwise statement takes into a parameter.
void pass_a_number(CustomOp& op, ArgumentList& args) {
  for (Node& node : op.body.body.nodes) {
    if (node.info().family != Family::Pointwise || node.args.size() < 2 || !node.args[1].is_number()) continue;
    const Argument& number = args.emplace_back(node.args[1]);
    std::pair type(ParamKind::Number, DType::F64);
    if (number.is<int64_t>()) type = {ParamKind::Int, DType::I64};
    if (number.is<bool>()) type = {ParamKind::Bool, DType::Bool};
    node.args[1] = {ScalarParam{op.info.params.size(), "k", type.second}};
    op.info.params.push_back({"k", type.first, false, std::nullopt});
    return;
  }
}

}  // namespace

void propose_custom_op(Draft& draft) {
  Choices& choices = draft.choices();
  std::vector<ValueId> operands = {draft.pick()};
  if (choices.percent(25)) operands[0] = propose_view_of(draft, operands[0]).value_or(operands[0]);
  if (choices.percent(50)) operands.push_back(choices.percent(30) ? draft.pick_alias_of(operands[0]) : draft.pick());
  Swarm swarm = draft.swarm();
  for (Feature feature :
       {Feature::CustomOps, Feature::Recipes, Feature::Patterns, Feature::Splices, Feature::LongPrograms})
    swarm.features.erase(feature);
  Draft body(choices, swarm, Draft::Part::Operator);
  draw_body(body, draft, operands);

  const auto op = std::make_shared<CustomOp>();
  op->name = fmt::format("gen::op{}", draft.function().values.size() + static_cast<size_t>(draft.statements()));
  op->info.name = op->name;
  declare_aliasing(body, *op);
  op->body = std::move(body.function());
  ArgumentList args;
  for (size_t i = 0; i < operands.size(); ++i) {
    op->info.params.push_back({op->body.values[op->body.body.params[i]].name, ParamKind::Tensor, false, std::nullopt});
    args.push_back({operands[i]});
  }
  pass_a_number(*op, args);
  for (bool again = true; again && draft.add_call(op, args);) again = choices.percent(20);
}

}  // namespace fuseproof::fuzz
