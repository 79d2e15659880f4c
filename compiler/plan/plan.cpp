#include "compiler/plan/plan.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/error.h"

namespace fuseproof::plan {

DType dtype_of(const Plan& plan, const Step& step, const kernel::Kernel& kernel, kernel::BufferRef buffer) {
  if (is_on_chip(buffer.kind)) return kernel.buffer(buffer).dtype;
  return dtype_of(plan, step.access(buffer));
}

bool builds_on(const Step& step, const Access& later, const Access& earlier) {
  std::optional<ValueId> base = later.updates;
  for (const Access& write : std::views::reverse(step.writes)) {
    if (&write >= &later || write.value != base) continue;
    if (&write == &earlier) return true;
    base = write.updates;
  }
  return false;
}

bool has_lookups(const Step& step) {
  const auto looks_up = [](const Access& access) { return !access.lookups.empty(); };
  return std::ranges::any_of(step.reads, looks_up) || std::ranges::any_of(step.writes, looks_up);
}

void index_out_of_range(int line) { bad_input({line, 1}, "an index is out of range"); }

std::vector<SpaceId> boundary_spaces(const Plan& plan) {
  std::vector<SpaceId> spaces;
  for (SpaceKind kind : {SpaceKind::Input, SpaceKind::Output}) {
    for (SpaceId space : plan.spaces.ids()) {
      if (plan.spaces[space].kind == kind) spaces.push_back(space);
    }
  }
  return spaces;
}

std::vector<TensorRef> result_refs(const Plan& plan, const std::function<bool(ValueId)>& is_set) {
  const std::vector<SpaceId> spaces = boundary_spaces(plan);
  std::vector<TensorRef> refs;
  for (const Result& choices : plan.results) {
    const Tensor& result =
        std::ranges::find_if(choices, [&](const Choice& c) { return !c.flag || is_set(*c.flag); })->tensor;
    const Value& value = plan.values[result.value];
    const auto found = std::ranges::find(spaces, value.space);
    if (found == spaces.end()) execution_error("the result {} is in neither an input nor an output space", value.name);
    refs.push_back({static_cast<size_t>(found - spaces.begin()),
                    result.offset + (value.offset / size_of(result.type.dtype)), result.type});
  }
  return refs;
}

void require_matching_inputs(const Plan& plan, const CallData& call) {
  Shape planned;
  for (const Space& space : plan.spaces) {
    if (space.kind == SpaceKind::Input) planned.push_back(space.bytes);
  }
  Shape given;
  for (const Bytes& storage : call.storages) given.push_back(std::ssize(storage));
  if (planned != given) {
    execution_error("the plan takes storages of {} bytes, but is given {}", to_string(planned), to_string(given));
  }
}

}  // namespace fuseproof::plan
