// What a scheduler may do to steps. It may fuse their loops, and it may change their order, so long as no two accesses
// that conflict change places. Two accesses conflict if they touch one byte, and one of them writes it.
//
//   for i: b[i] = f(a[i])        for i:                     The fused loop is wrong: iteration 0 reads b[n - 1],
//   for i: c[i] = b[n - 1 - i]     b[i] = f(a[i])           which another iteration writes, and iterations run
//                                  c[i] = b[n - 1 - i]      in any order.
//
// Once fused steps conflict only within an iteration, they do what they would do one after another, and that is how
// the dataflow analysis takes them.

#include <algorithm>
#include <map>

#include "compiler/plan/printer.h"
#include "oracle/checker/footprint.h"
#include "oracle/checker/obligations.h"

namespace fuseproof::checker {
namespace {

struct Touch {
  const plan::Step* step;
  const plan::Access* access;
  bool is_write;
  Footprint footprint;
};

/// A step reads before it writes.
std::vector<Touch> touches_of(const plan::Plan& plan, const plan::Step& step) {
  std::vector<Touch> all;
  all.reserve(step.reads.size() + step.writes.size());
  for (const plan::Access& read : step.reads) all.push_back({&step, &read, false, footprint_of(plan, step, read)});
  for (const plan::Access& write : step.writes) all.push_back({&step, &write, true, footprint_of(plan, step, write)});
  return all;
}

const plan::Value& value_of(const plan::Plan& plan, const Touch& touch) { return plan.values[touch.access->value]; }

bool may_conflict(const plan::Plan& plan, const Touch& a, const Touch& b) {
  return (a.is_write || b.is_write) && value_of(plan, a).space == value_of(plan, b).space;
}

std::string action_of(const plan::Plan& plan, const Touch& touch) {
  return fmt::format("{} {} {}", describe(*touch.step), touch.is_write ? "writes" : "reads",
                     describe(value_of(plan, touch)));
}

[[noreturn]] void refute_pair(const plan::Plan& plan, Hazard hazard, std::string explanation, const Touch& earlier,
                              const Touch& later, int64_t byte) {
  const Touch& writer = later.is_write ? later : earlier;
  const Touch& victim = later.is_write ? earlier : later;
  refute({.hazard = hazard,
          .explanation = std::move(explanation),
          .step = victim.step->name,
          .space = plan.spaces[value_of(plan, later).space].name,
          .byte = byte,
          .writer = value_of(plan, writer).name,
          .victim = value_of(plan, victim).name});
}

void check_fused_pair(Proof& proof, const Touch& earlier, const Touch& later, size_t axes) {
  const plan::Plan& plan = proof.plan();
  if (!may_conflict(plan, earlier, later)) return;
  const std::optional<Clash> clash = find_clash(proof, earlier.footprint, later.footprint, axes, describe(*later.step));
  if (!clash) return;
  refute_pair(plan, Hazard::Race,
              fmt::format("in one loop, {} at {}+{} on iteration {}, and {} there on iteration {}",
                          action_of(plan, earlier), plan.spaces[value_of(plan, later).space].name, clash->byte,
                          to_string(clash->first), action_of(plan, later), to_string(clash->second)),
              earlier, later, clash->byte);
}

void check_ordered_pair(Proof& proof, const Touch& earlier, const Touch& later) {
  const plan::Plan& plan = proof.plan();
  if (earlier.access->order <= later.access->order || !may_conflict(plan, earlier, later)) return;
  const std::optional<int64_t> byte = find_overlap(proof, earlier.footprint, later.footprint, describe(*later.step));
  if (!byte) return;
  refute_pair(
      plan, Hazard::Reordered,
      fmt::format("{} at {}+{} before {} there, and the program has them the other way round", action_of(plan, earlier),
                  plan.spaces[value_of(plan, later).space].name, *byte, action_of(plan, later)),
      earlier, later, *byte);
}

}  // namespace

void check_fusion(Proof& proof, const plan::Sequence& sequence) {
  // Each earlier access of the group comes with the number of axes that it shares with the current step.
  std::vector<std::pair<Touch, size_t>> group;
  const plan::Step* previous = nullptr;
  for (const plan::Item& item : sequence) {
    const auto* step = std::get_if<plan::Step>(&item.content);
    if (step == nullptr || step->fused_axes == 0) {
      group.clear();
    } else {
      for (auto& [touch, axes] : group) axes = std::min(axes, step->fused_axes);
      for (Touch& touch : touches_of(proof.plan(), *previous)) group.emplace_back(std::move(touch), step->fused_axes);
      for (const Touch& later : touches_of(proof.plan(), *step)) {
        for (const auto& [earlier, axes] : group) check_fused_pair(proof, earlier, later, axes);
      }
    }
    previous = step;
  }
}

void check_order(Proof& proof) {
  const plan::Plan& plan = proof.plan();
  std::map<plan::ValueId, plan::ValueId> first_versions;
  const auto first_version_of = [&](plan::ValueId value) {
    const auto found = first_versions.find(value);
    return found == first_versions.end() ? value : found->second;
  };
  std::map<plan::ValueId, std::vector<Touch>> histories;
  for (const plan::Item& item : plan.body) {
    const auto* step = std::get_if<plan::Step>(&item.content);
    if (step == nullptr) continue;
    for (Touch& touch : touches_of(plan, *step)) {
      const plan::Access& access = *touch.access;
      if (access.updates) first_versions[access.value] = first_version_of(*access.updates);
      if (!access.order) continue;
      std::vector<Touch>& history = histories[first_version_of(access.value)];
      for (const Touch& earlier : history) check_ordered_pair(proof, earlier, touch);
      history.push_back(std::move(touch));
    }
  }
}

}  // namespace fuseproof::checker
