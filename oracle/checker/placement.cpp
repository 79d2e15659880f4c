// The placement obligation: the rules that depend on where things lie, and not on the order in which they happen.

#include <algorithm>
#include <tuple>

#include "compiler/plan/printer.h"
#include "oracle/checker/coverage.h"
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
  if (!is_aligned_for(plan, value, value.type.dtype)) {
    refute({Hazard::Misaligned,
            fmt::format("{} is at {}+{}, which is not aligned for {}", describe(value), space.name, value.offset,
                        name_of(value.type.dtype)),
            {},
            space.name,
            value.offset});
  }
}

void require_filled_at_entry(const plan::Plan& plan, const plan::Value& value, std::string_view role) {
  const plan::Space& space = plan.spaces[value.space];
  if (space.kind == SpaceKind::Input || space.kind == SpaceKind::Constant || element_count(value.type.shape) == 0)
    return;
  refute(
      {Hazard::Misplaced, fmt::format("{} is said to be {}, but nothing fills {}", describe(value), role, space.name)});
}

/// One byte cannot hold two values. Arguments that share memory are tensors of one value.
void check_apart_at_entry(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  // Each has a value's first byte, and one past its last.
  std::vector<std::tuple<plan::SpaceId, int64_t, int64_t, plan::ValueId>> ranges;
  for (plan::ValueId id : plan.at_entry) {
    const Footprint whole = footprint_of(plan.values[id]);
    if (whole.is_empty()) continue;
    ranges.emplace_back(plan.values[id].space, whole.address.lowest(whole.extents),
                        whole.address.highest(whole.extents) + whole.bytes, id);
  }
  std::ranges::sort(ranges);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto [space, first, end, id] = ranges[i];
    for (size_t j = i + 1; j < ranges.size() && ranges[j] < std::tuple(space, end, int64_t{0}, plan::ValueId{}); ++j) {
      const plan::Value& a = plan.values[id];
      const plan::Value& b = plan.values[std::get<plan::ValueId>(ranges[j])];
      const std::optional<int64_t> byte = find_overlap(proof, footprint_of(a), footprint_of(b), "the values at entry");
      if (!byte) continue;
      const std::string& name = plan.spaces[space].name;
      refute({Hazard::Misplaced,
              fmt::format("{} and {} are both in memory at entry, but overlap at {}+{}", describe(a), describe(b), name,
                          *byte),
              {},
              name,
              byte,
              {},
              b.name,
              a.name});
    }
  }
}

/// An update, a phi or a carried value moves no data, so the new value must have each element where the old ones do.
/// The stride of an axis of size 1 places no element, and may differ.
void require_one_place(const plan::Plan& plan, plan::ValueId first, std::initializer_list<plan::ValueId> others,
                       const std::string& why) {
  const plan::Value& a = plan.values[first];
  for (plan::ValueId other : others) {
    const plan::Value& b = plan.values[other];
    if (element_count(a.type.shape) == 0 && element_count(b.type.shape) == 0) continue;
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

bool lies_within_value(Proof& proof, const plan::Tensor& tensor, std::string_view role) {
  const plan::Value& value = proof.plan().values[tensor.value];
  if (is_contiguous(value.type.shape, value.type.strides)) {
    const Affine element(tensor.offset, tensor.type.strides);
    return element.lowest(tensor.type.shape) >= 0 &&
           element.highest(tensor.type.shape) < elements_in(value, tensor.type.dtype);
  }
  return !find_uncovered(proof, byte_by_byte(footprint_of(proof.plan(), tensor)), {byte_by_byte(footprint_of(value))},
                         role);
}

void check_tensor(Proof& proof, const plan::Tensor& tensor, std::string_view role) {
  if (element_count(tensor.type.shape) == 0) return;
  const plan::Value& value = proof.plan().values[tensor.value];
  if (!lies_within_value(proof, tensor, role)) {
    refute({Hazard::OutOfBounds, fmt::format("{}, {} with strides {} at offset {}, is not within {}, which is {}", role,
                                             to_string(tensor.type), to_string(tensor.type.strides), tensor.offset,
                                             describe(value), to_string(value.type))});
  }
  if (!is_aligned_for(proof.plan(), value, tensor.type.dtype)) {
    refute({Hazard::Misaligned, fmt::format("{} takes {} for {}, for which it is not aligned", role, describe(value),
                                            name_of(tensor.type.dtype))});
  }
}

void check_sequence(Proof& proof, const plan::Sequence& sequence) {
  const plan::Plan& plan = proof.plan();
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
      check_sequence(proof, branch->then_body);
      check_sequence(proof, branch->else_body);
    } else if (const auto* print = std::get_if<plan::Print>(&item.content)) {
      check_tensor(proof, print->tensor, fmt::format("the tensor that line {} prints", print->line));
    } else {
      const auto& loop = std::get<plan::Loop>(item.content);

      for (const plan::Carried& c : loop.carried)
        require_one_place(plan, c.param, {c.initial, loop.trip_count > 0 ? c.next : c.initial, c.result},
                          "the loop " + loop.name + " carries a value");
      if (loop.trip_count == 0) continue;
      if (loop.counter) require_writable(plan, *loop.counter);
      check_sequence(proof, loop.body);
    }
  }
}

/// The caller is handed a whole space as the result's storage, so the value must account for every byte of it.
void check_result(Proof& proof, const plan::Tensor& result) {
  const plan::Plan& plan = proof.plan();
  const plan::Value& value = plan.values[result.value];
  const plan::Space& space = plan.spaces[value.space];
  const int64_t elements = element_count(value.type.shape);
  const bool fills_space =
      is_contiguous(value.type.shape, value.type.strides) && elements * size_of(value.type.dtype) == space.bytes;
  if ((space.kind != SpaceKind::Input && space.kind != SpaceKind::Output) || !fills_space) {
    refute({Hazard::Misplaced, fmt::format("the result {} must fill an input or output space, but is in {}",
                                           describe(value), space.name)});
  }
  check_tensor(proof, result, "a result");
}

}  // namespace

void check_placement(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  for (const auto& [tier, capacity] : plan.capacities) check_capacity(proof, tier, capacity);
  for (const plan::Value& value : plan.values) check_value(plan, value);
  for (plan::ValueId id : plan.at_entry) require_filled_at_entry(plan, plan.values[id], "in memory at entry");
  check_apart_at_entry(proof);
  for (const plan::Tensor& argument : plan.arguments) {
    require_filled_at_entry(plan, plan.values[argument.value], "an argument");
    check_tensor(proof, argument, "an argument");
  }
  check_sequence(proof, plan.body);
  for (const plan::Result& result : plan.results) {
    for (const plan::Choice& choice : result) check_result(proof, choice.tensor);
  }
}

}  // namespace fuseproof::checker
