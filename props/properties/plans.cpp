#include "props/properties/plans.h"

#include <algorithm>

#include "props/support.h"

namespace fuseproof::test {
namespace {

using fuzz::Choices;

Affine nudged(const Affine& index, Choices& choices) {
  const auto amount = choices.one_of<int64_t>({-1, 1, 2, 4});
  if (index.is_constant() || choices.percent(40)) return index + amount;
  const VarId var = choices.one_of(index.variables());
  return index + Affine::of(var, choices.percent(50) ? amount : -index.stride(var));
}

void damage_kernel(kernel::Kernel& kernel, Choices& choices) {
  kernel::Body& body = *choices.one_of(bodies_of(kernel));
  const auto splits = statements_of<kernel::Split>(kernel);
  const auto transfers = statements_of<kernel::Transfer>(kernel);
  if (body.empty() || splits.empty() || transfers.empty()) return;
  const auto place = body.begin() + static_cast<ptrdiff_t>(choices.index_below(body.size()));
  kernel::Transfer& transfer = *choices.one_of(transfers);
  kernel::Split& split = *choices.one_of(splits);
  switch (choices.between(0, 8)) {
    case 0:
      std::erase_if(choices.percent(50) ? body : kernel.body,
                    [](const kernel::Statement& s) { return std::holds_alternative<kernel::Barrier>(s.content); });
      break;
    case 1: body.insert(place, {kernel::Barrier{}}); break;
    case 2: body.erase(place); break;
    case 3: split.flat = nudged(split.flat, choices); break;
    case 4: kernel.variables[choices.one_of(kernel.variables.ids())].extent += choices.one_of<int64_t>({-1, 1}); break;
    case 5:
      for (kernel::OnChipMemory* memory : {&kernel.shared, &kernel.local}) {
        if (!memory->buffers.empty())
          memory->buffers[choices.index_below(memory->buffers.size())].offset = choices.one_of<int64_t>({0, 0, 8});
      }
      break;
    case 6: {
      // A second iteration meets what the first left in memory.
      const VarId again = kernel.variables.add({"again", 2});
      kernel.body = {{kernel::For{again, kernel.body}}};
      break;
    }
    default: transfer.index = nudged(transfer.index, choices);
  }
}

class RandomPlan {
 public:
  explicit RandomPlan(Choices& choices) : choices_(choices) {}

  plan::Plan build() {
    plan_.spaces.add({"arena", plan::SpaceKind::Arena, 512, 256, {}});
    plan_.body = sequence(0);
    plan_.at_exit = {choices_.one_of(live_)};
    return plan_;
  }

 private:
  plan::ValueId add(plan::Value value) {
    value.name = "v" + std::to_string(plan_.values.size());
    live_.push_back(plan_.values.add(value));
    return live_.back();
  }
  plan::ValueId same_place_as(plan::ValueId other) { return add(plan_.values[other]); }

  plan::ValueId fresh() {
    const DType dtype = choices_.one_of({DType::U8, DType::F16, DType::F32, DType::F32});
    const auto strides = choices_.one_of<Strides>({{3, 1}, {1, 3}, {6, 2}, {7, 1}, {2, 6}, {-3, 1}});
    return add({"", 0, {}, 32 + (size_of(dtype) * choices_.between(0, 90)), {dtype, {3, 3}, strides}});
  }

  plan::Access access(plan::ValueId value, bool may_be_partial) {
    const Affine row = Affine::of(VarId{0});
    const Affine column = Affine::of(VarId{1});
    switch (choices_.between(0, may_be_partial ? 4 : 2)) {
      case 0: return {value, std::nullopt, std::nullopt};
      case 1: return {value, std::vector{row, column}, std::nullopt};
      case 2: return {value, std::vector{column, Affine(2) - row}, std::nullopt};
      default: return {value, std::vector{Affine(choices_.between(0, 2)), column}, std::nullopt};
    }
  }

  plan::Item step(std::optional<plan::ValueId> over = std::nullopt) {
    plan::Step step{"s" + std::to_string(plan_.values.size()), {}, {3, 3}, 0, {}, {}, std::nullopt};
    for (int64_t count = live_.empty() ? 0 : choices_.between(0, 2); count > 0; --count)
      step.reads.push_back(access(choices_.one_of(live_), true));
    if (!over && !live_.empty() && choices_.percent(15)) over = choices_.one_of(live_);
    const bool updates = over && choices_.percent(60);
    step.writes = {access(over ? same_place_as(*over) : fresh(), updates)};
    if (updates) step.writes[0].updates = over;
    // Every row of the domain may write the same row of the value.
    if (updates && choices_.percent(90)) step.reduced_axes = 2;
    if (over) std::erase(live_, *over);
    return {step};
  }

  plan::Item branch(int depth) {
    const std::vector<plan::ValueId> before = live_;
    const plan::ValueId changed = choices_.one_of(live_);
    plan::Branch branch{"b" + std::to_string(plan_.values.size()), std::nullopt, 0, sequence(depth), {}, {}};
    branch.then_body.push_back(step(changed));
    const plan::ValueId then_value = live_.back();
    live_ = before;
    branch.else_body = sequence(depth);
    if (choices_.percent(90)) live_ = before;
    std::erase(live_, changed);
    branch.phis = {{same_place_as(changed), then_value, changed}};
    return {branch};
  }

  plan::Item loop(int depth) {
    const plan::ValueId initial = choices_.one_of(live_);
    std::erase(live_, initial);
    const plan::ValueId param = same_place_as(initial);
    plan::Loop loop{
        "l" + std::to_string(plan_.values.size()), choices_.between(0, 4), std::nullopt, {}, sequence(depth)};
    loop.body.push_back(step(param));
    const plan::ValueId next = live_.back();
    loop.carried = {{initial, param, next, same_place_as(initial)}};
    return {loop};
  }

  plan::Sequence sequence(int depth) {
    plan::Sequence items;
    for (int64_t count = depth == 0 ? choices_.between(2, 5) : choices_.between(0, 2); count > 0; --count) {
      if (live_.empty() || depth == 2 || choices_.percent(70)) {
        items.push_back(step());
      } else {
        items.push_back(choices_.percent(50) ? branch(depth + 1) : loop(depth + 1));
      }
    }
    return items;
  }

  Choices& choices_;
  plan::Plan plan_;
  std::vector<plan::ValueId> live_;
};

}  // namespace

void damage(plan::Plan& plan, Choices& choices) {
  const std::vector<plan::Step*> steps = steps_of(plan);
  if (steps.empty()) return;
  plan::Step& step = *choices.one_of(steps);
  plan::Access& write = step.writes[choices.index_below(step.writes.size())];
  plan::Access& access = step.reads.empty() ? write : step.reads[choices.index_below(step.reads.size())];
  plan::Value& value = plan.values[write.value];
  const plan::Value other = plan.values[choices.percent(50) ? access.value : choices.one_of(plan.values.ids())];
  const auto item = plan.body.begin() + static_cast<ptrdiff_t>(choices.index_below(plan.body.size()));
  switch (choices.between(0, step.kernel ? 14 : 7)) {
    case 0: value.offset += choices.one_of<int64_t>({-32, -16, 1, 4, 16, 32}); break;
    case 1:
    case 2: std::tie(value.space, value.offset) = std::pair(other.space, other.offset); break;
    case 3: plan.body.erase(item); break;
    case 4:
      std::iter_swap(item, plan.body.begin() + static_cast<ptrdiff_t>(choices.index_below(plan.body.size())));
      break;
    case 5:
      if (auto& index = choices.percent(50) ? write.index : access.index; index && !index->empty())
        index->back() = nudged(index->back(), choices);
      break;
    case 6: write.updates.reset(); break;
    case 7: step.kernel.reset(); break;
    default: damage_kernel(kernel_of(step), choices);
  }
}

plan::Plan random_plan(Choices& choices) { return RandomPlan(choices).build(); }

}  // namespace fuseproof::test
