#include "compiler/plan/printer.h"
#include "oracle/checker/footprint.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

using plan::SpaceKind;

void check_value(const plan::Plan& plan, const plan::Value& value) {
  const Footprint footprint = footprint_of(value);
  if (footprint.is_empty()) return;
  const plan::Space& space = plan.spaces[value.space];
  const int64_t first = footprint.address.lowest(footprint.extents);
  const int64_t last = footprint.address.highest(footprint.extents) + footprint.bytes - 1;
  if (first < 0 || last >= space.bytes) {
    refute({Hazard::OutOfBounds,
            fmt::format("{} takes bytes {} to {} of {}, which has {}", describe(value), first, last, space.name,
                        space.bytes),
            {},
            space.name,
            first < 0 ? first : last});
  }
  if (value.offset % footprint.bytes != 0 || space.alignment < footprint.bytes) {
    refute({Hazard::Misaligned,
            fmt::format("{} is at {}+{}, which is not aligned for {}", describe(value), space.name, value.offset,
                        name_of(value.type.dtype)),
            {},
            space.name,
            value.offset});
  }
}

void check_capacity(const plan::Plan& plan, Tier tier, int64_t capacity) {
  int64_t taken = 0;
  for (const plan::Space& space : plan.spaces) {
    if (space.tier != tier) continue;
    if (space.bytes > capacity - taken) {
      refute({Hazard::OverCapacity,
              fmt::format("the space {} takes {} bytes, but the tier {} has {}{}", space.name, space.bytes,
                          name_of(tier), capacity - taken, taken > 0 ? fmt::format(" of its {} left", capacity) : ""),
              {},
              space.name,
              capacity - taken});
    }
    taken += space.bytes;
  }
}

void require_one_place(const plan::Plan& plan, plan::ValueId first, std::initializer_list<plan::ValueId> others,
                       const std::string& why) {
  const plan::Value& a = plan.values[first];
  for (plan::ValueId other : others) {
    const plan::Value& b = plan.values[other];
    bool same =
        a.space == b.space && a.offset == b.offset && a.type.dtype == b.type.dtype && a.type.shape == b.type.shape;
    for (size_t axis = 0; same && axis < a.type.shape.size(); ++axis)
      same = a.type.shape[axis] == 1 || a.type.strides[axis] == b.type.strides[axis];
    if (same) continue;
    const auto place = [&](const plan::Value& v) {
      return fmt::format("{} is {} with strides {} at {}+{}", describe(v), to_string(v.type), to_string(v.type.strides),
                         plan.spaces[v.space].name, v.offset);
    };
    refute({Hazard::Misplaced, fmt::format("{} without a copy, but {} and {}", why, place(a), place(b))});
  }
}

void require_writable(const plan::Plan& plan, plan::ValueId value) {
  if (plan.spaces[plan.values[value].space].kind != SpaceKind::Constant) return;
  refute({Hazard::Misplaced, fmt::format("{} is written, but lies in a constant space", describe(plan.values[value]))});
}

void check_within_value(const plan::Plan& plan, const plan::Tensor& tensor) {
  const plan::Value& value = plan.values[tensor.value];
  const Affine element(tensor.offset, tensor.type.strides);
  const Shape& shape = tensor.type.shape;
  if (element_count(shape) == 0 || (is_contiguous(value.type.shape, value.type.strides) && element.lowest(shape) >= 0 &&
                                    element.highest(shape) < elements_in(value, tensor.type.dtype))) {
    return;
  }
  refute({Hazard::OutOfBounds, fmt::format("a tensor of {} at offset {} is not within {}", to_string(tensor.type),
                                           tensor.offset, describe(value))});
}

void check_sequence(const plan::Plan& plan, const plan::Sequence& sequence) {
  for (const plan::Item& item : sequence) {
    if (const auto* step = std::get_if<plan::Step>(&item.content)) {
      for (const plan::Access& write : step->writes) {
        require_writable(plan, write.value);
        if (write.updates) require_one_place(plan, write.value, {*write.updates}, describe(*step) + " updates a value");
      }
    } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      for (const plan::Phi& phi : branch->phis) {
        require_one_place(plan, phi.result, {phi.then_value, phi.else_value},
                          "the branch " + branch->name + " joins values");
      }
      check_sequence(plan, branch->then_body);
      check_sequence(plan, branch->else_body);
    } else if (const auto* print = std::get_if<plan::Print>(&item.content)) {
      check_within_value(plan, print->tensor);
    } else {
      const auto& loop = std::get<plan::Loop>(item.content);

      for (const plan::Carried& c : loop.carried)
        require_one_place(plan, c.param, {c.initial, loop.trips > 0 ? c.next : c.initial, c.result},
                          "the loop " + loop.name + " carries a value");
      if (loop.trips == 0) continue;
      if (loop.counter) require_writable(plan, *loop.counter);
      check_sequence(plan, loop.body);
    }
  }
}

void check_result(const plan::Plan& plan, const plan::Tensor& result) {
  const plan::Value& value = plan.values[result.value];
  const plan::Space& space = plan.spaces[value.space];
  const int64_t elements = element_count(value.type.shape);
  const bool fills_space =
      is_contiguous(value.type.shape, value.type.strides) && elements * size_of(value.type.dtype) == space.bytes;
  if ((space.kind != SpaceKind::Input && space.kind != SpaceKind::Output) || !fills_space) {
    refute({Hazard::Misplaced, fmt::format("the result {} must fill an input or output space, but is in {}",
                                           describe(value), space.name)});
  }
  check_within_value(plan, result);
}

}  // namespace

void check_placement(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  for (const auto& [tier, capacity] : plan.capacities) check_capacity(plan, tier, capacity);
  for (const plan::Value& value : plan.values) check_value(plan, value);
  for (plan::ValueId id : plan.at_entry) {
    const plan::Value& value = plan.values[id];
    const plan::Space& space = plan.spaces[value.space];
    if (space.kind == SpaceKind::Input || space.kind == SpaceKind::Constant || element_count(value.type.shape) == 0)
      continue;
    refute({Hazard::Misplaced,
            fmt::format("{} is said to be in memory at entry, but nothing fills {}", describe(value), space.name)});
  }
  check_sequence(plan, plan.body);
  for (const plan::Result& result : plan.results) {
    for (const plan::Choice& choice : result) check_result(plan, choice.tensor);
  }
}

}  // namespace fuseproof::checker
