#include "fuzz/generate/proposals.h"

#include <algorithm>

namespace fuseproof::fuzz {
namespace {

void propose_move(Draft& draft) { propose_move_of(draft, draft.pick()); }

void propose_indexed(Draft& draft) {
  const ValueId x = draft.pick();
  if (draft.choices().percent(50)) {
    propose_gather_from(draft, x);
  } else {
    propose_scatter_to(draft, x, false);
  }
}

/// A view is printed from an offset, and with gaps.
void propose_print(Draft& draft) {
  const ValueId x = draft.pick();
  draft.add(Op::Print, {{draft.choices().percent(40) ? propose_view_of(draft, x).value_or(x) : x}});
}

struct Proposal {
  std::optional<Feature> needs;
  int64_t weight;
  void (*propose)(Draft&);
};

constexpr auto kProposals = std::to_array<Proposal>({
    {std::nullopt, 8, propose_arithmetic},       {Feature::MathFunctions, 4, propose_math},
    {Feature::Division, 3, propose_division},    {Feature::Rounding, 2, propose_rounding},
    {Feature::Logic, 4, propose_logic},          {Feature::Casts, 3, propose_cast},
    {Feature::Creators, 2, propose_creator},     {Feature::Views, 8, propose_view},
    {Feature::Reductions, 5, propose_reduction}, {Feature::Scans, 3, propose_scan},
    {Feature::Composites, 4, propose_composite}, {Feature::Matmuls, 4, propose_matmul},
    {Feature::Moves, 6, propose_move},           {Feature::Indexed, 4, propose_indexed},
    {Feature::Prints, 4, propose_print},         {Feature::Writes, 12, propose_write},
    {Feature::ControlFlow, 12, propose_control}, {Feature::CustomOps, 12, propose_custom_op},
    {Feature::Recipes, 14, propose_recipe},      {Feature::ListedOperators, 10, propose_listed_operator},
    {Feature::Layers, 20, propose_layer},        {Feature::Patterns, 25, propose_pattern},
    {Feature::Forms, 8, propose_foreach},        {Feature::Forms, 4, propose_out},
    {Feature::Forms, 3, propose_view_copy},      {Feature::Repeats, 12, propose_repeat},
    {Feature::Splices, 20, propose_splice},      {Feature::Indexed, 1, propose_indexing_by_itself},
});

}  // namespace

std::optional<Op> draw_operator(Draft& draft, Family family) {
  const Capabilities* target = draft.swarm().target;
  std::vector<Op> taken;
  for (const OpInfo& info : all_ops()) {
    const bool is_taken = target == nullptr || target->takes(info.op, !has_functional_form(info));
    if (info.support != Support::Core && info.family == family && is_taken) taken.push_back(info.op);
  }
  return taken.empty() ? std::nullopt : std::optional(draft.choices().one_of(taken));
}

void propose_statement(Draft& draft) {
  const auto weight_of = [&](const Proposal& proposal) -> int64_t {
    return !proposal.needs || draft.swarm().has(*proposal.needs) ? proposal.weight : 0;
  };
  int64_t total = 0;
  for (const Proposal& proposal : kProposals) total += weight_of(proposal);
  int64_t ticket = draft.choices().between(1, total);
  for (const Proposal& proposal : kProposals) {
    ticket -= weight_of(proposal);
    if (ticket > 0) continue;
    proposal.propose(draft);
    return;
  }
}

}  // namespace fuseproof::fuzz
