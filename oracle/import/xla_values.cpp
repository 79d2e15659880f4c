#include "oracle/import/xla_values.h"

#include <algorithm>

namespace fuseproof::xla {
namespace {

constexpr int64_t kAllocationAlignment = 64;

plan::SpaceKind kind_of(const Allocation& allocation) {
  if (allocation.is_constant) return plan::SpaceKind::Constant;
  if (allocation.parameter) return plan::SpaceKind::Input;
  return allocation.may_live_out ? plan::SpaceKind::Output : plan::SpaceKind::Arena;
}

/// XLA lends any memory of the device to ordinary values, and the other colours each ask for something more.
bool may_hold(const Allocation& allocation, int64_t colour) {
  constexpr int64_t kHostMemory = 5;
  return colour == allocation.colour || (colour == 0 && allocation.colour != kHostMemory);
}

DType dtype_of_width(int64_t width) {
  if (width >= 8) return DType::F64;
  if (width == 4) return DType::F32;
  return width == 2 ? DType::F16 : DType::U8;
}

}  // namespace

Leaves part_of(const Leaves& tuple, int64_t index) {
  Leaves part;
  for (auto leaf = tuple.lower_bound({index}); leaf != tuple.end() && leaf->first[0] == index; ++leaf)
    part[{leaf->first.begin() + 1, leaf->first.end()}] = leaf->second;
  return part;
}

size_t leaf_of(const Instruction& instruction, const Leaves& results, plan::ValueId result) {
  const Shape& path = std::ranges::find(results, result, &Leaves::value_type::second)->first;
  return static_cast<size_t>(std::ranges::find(instruction.leaves, path, &Leaf::path) - instruction.leaves.begin());
}

bool have_one_place(const plan::Value& a, const plan::Value& b) {
  return a.space == b.space && a.offset == b.offset && elements_in(a, DType::U8) == elements_in(b, DType::U8);
}

Values::Values(const BufferAssignment& assignment, ImportedPlan& imported)
    : assignment_(assignment), imported_(imported) {
  for (const Allocation& allocation : assignment.allocations) {
    imported.plan.spaces.add({fmt::format("allocation {}", allocation.number),
                              kind_of(allocation),
                              allocation.bytes,
                              kAllocationAlignment,
                              {}});
  }
}

bool Values::has_slot(const Instruction& instruction, const Leaf& leaf) const {
  return leaf.bytes() > 0 && assignment_.slots.contains(name_of(instruction.name, leaf.path));
}

void Values::report_missing_slot(const Instruction& instruction, const Leaf& leaf) const {
  throw MissingSlot(
      ErrorKind::BadInput, assignment_.end,
      fmt::format("there is no slot for {}, of line {} of the module; is the file truncated, or another module's?",
                  name_of(instruction.name, leaf.path), instruction.loc.line));
}

plan::ValueId Values::add(const Instruction& instruction, const Leaf& leaf, const std::string& suffix) {
  if (!has_slot(instruction, leaf)) report_missing_slot(instruction, leaf);
  std::string name = name_of(instruction.name, leaf.path);
  const Slot& slot = assignment_.slots.at(name);
  if (const Allocation& allocation = assignment_.allocations[slot.allocation]; !may_hold(allocation, slot.colour))
    object(fmt::format("{} needs memory of colour {}, but allocation {} has colour {}", name, slot.colour,
                       allocation.number, allocation.colour));
  if (assignment_.allocations[slot.allocation].is_thread_local)
    unsupported(instruction.loc, "%{} is in thread-local memory", instruction.name);
  if (slot.bytes < leaf.bytes())
    object(fmt::format("{} takes {} bytes, but its slot has {}", name, leaf.bytes(), slot.bytes));
  const DType dtype = dtype_of_width(leaf.width);
  name += suffix;
  if (const int uses = ++uses_of_names_[name]; uses > 1) name += fmt::format("#{}", uses);
  return imported_.plan.values.add({name, instruction.loc.line, static_cast<plan::SpaceId>(slot.allocation),
                                    slot.offset, TensorType::contiguous(dtype, {leaf.bytes() / size_of(dtype)})});
}

Leaves Values::add_all(const Instruction& instruction) {
  Leaves leaves;
  for (const Leaf& leaf : instruction.leaves) {
    if (leaf.bytes() > 0) leaves[leaf.path] = add(instruction, leaf);
  }
  return leaves;
}

bool Values::have_one_place(plan::ValueId a, plan::ValueId b) const {
  return xla::have_one_place((*this)[a], (*this)[b]);
}

const Allocation& Values::allocation_of(plan::ValueId value) const {
  return assignment_.allocations[index_of((*this)[value].space)];
}

void Values::object(std::string explanation) {
  if (!imported_.objection) imported_.objection = {checker::Hazard::Misplaced, std::move(explanation)};
}

}  // namespace fuseproof::xla
