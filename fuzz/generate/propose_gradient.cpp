#include <algorithm>

#include "fuzz/generate/proposals.h"

namespace fuseproof::fuzz {

void propose_gradient(Draft& draft) {
  constexpr size_t kMostGradients = 4;
  Choices& choices = draft.choices();
  ArgumentList outputs;
  ArgumentList seeds;
  for (ValueId value : std::vector(draft.visible().rbegin(), draft.visible().rend())) {
    const bool is_wanted = outputs.empty() || choices.percent(draft.is_used(value) ? 4 : 70);
    if (!draft.is_differentiable(value) || std::ranges::count(draft.leaves(), value) > 0 || !is_wanted) continue;
    const Draft::Value seed =
        draft.add_input(draft.type_of(value).dtype, draft.type_of(value).shape, Draft::Input::Buffer);
    if (!seed) continue;
    outputs.push_back({value});
    seeds.push_back({*seed});
    if (choices.percent(50)) draft.keep(value);
  }
  if (outputs.empty()) return;

  // A compiler may compute again, in the backward pass, what eager mode has kept from before these writes.
  for (int64_t writes = draft.swarm().has(Feature::Writes) ? choices.between(0, 3) : 0; writes > 0; --writes) {
    const Draft::Value target = draft.pick([&](ValueId value) {
      return draft.is_used(value) && !draft.is_kept_for_backward(value) &&
             (!draft.is_differentiable(value) || choices.percent(25));
    });
    if (target) propose_write_to(draft, *target);
  }

  ArgumentList inputs;
  for (ValueId leaf : draft.leaves()) {
    if (draft.is_used(leaf) && inputs.size() < kMostGradients) inputs.push_back({leaf});
  }
  if (!draft.add(Op::Grad, {{outputs}, {inputs}, {seeds}})) return;
  const std::vector<ValueId> gradients = draft.history().back().results;
  draft.stop_differentiating();
  for (size_t i = 0; i < gradients.size(); ++i) {
    draft.keep(gradients[i]);
    if (draft.swarm().has(Feature::Writes) && choices.percent(8))
      draft.add_in_place(Op::Sub, {inputs[i], {gradients[i]}, {0.5}});
  }
}

}  // namespace fuseproof::fuzz
