#include "cli/plan_timeline.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "compiler/plan/mentions.h"

namespace fuseproof::cli {
namespace {

using plan::ValueId;
using Stay = PlanTimeline::Stay;

/// Liveness, from the exit backwards.
class StayFinder {
 public:
  explicit StayFinder(const plan::Plan& plan) : plan_(plan), mentions_(find_mentions(plan)) {
    timeline_.stays.resize(plan.spaces.size());
    timeline_.ticks.resize(mentions_.exit + 1);
    timeline_.ticks.front() = "entry";
    timeline_.ticks.back() = "exit";
  }

  PlanTimeline run() && {
    for (ValueId value : plan_.values.ids()) {
      if (span_of(value).last == mentions_.exit) need(value, mentions_.exit);
    }
    walk(plan_.body, 0);
    for (ValueId value : plan_.at_entry) need(value, 0);
    replace_live({}, 0);
    return std::move(timeline_);
  }

 private:
  using Live = std::set<ValueId>;

  plan::Mentions::Span span_of(ValueId value) const { return mentions_.values[value].value_or(plan::Mentions::Span{}); }
  Live live() const { return {std::views::keys(needed_until_).begin(), std::views::keys(needed_until_).end()}; }

  void need(ValueId value, size_t tick) {
    if (!plan_.values[value].is_blank) needed_until_.try_emplace(value, tick);
  }

  void define(ValueId id, size_t tick) {
    const auto until = needed_until_.extract(id);
    const plan::Value& value = plan_.values[id];
    if (element_count(value.type.shape) == 0) return;
    const int64_t width = size_of(value.type.dtype);
    const Affine address = (Affine(0, value.type.strides) * width) + value.offset;
    timeline_.stays[value.space].push_back({id, tick, std::max(tick, until.empty() ? tick : until.mapped()),
                                            address.lowest(value.type.shape),
                                            address.highest(value.type.shape) + width});
  }

  /// Before `tick`, these are live and no others.
  void replace_live(const Live& values, size_t tick) {
    for (ValueId value : live()) {
      if (!values.contains(value)) define(value, tick);
    }
    for (ValueId value : values) need(value, tick);
  }

  void walk(const plan::Sequence& sequence, int depth) {
    for (const plan::Item& item : std::views::reverse(sequence)) {
      const auto [first, last] = mentions_.items.at(&item);
      std::string name;
      if (const auto* step = std::get_if<plan::Step>(&item.content)) {
        name = step->name;
        for (const plan::Access& write : step->writes) define(write.value, first);
        for (const plan::Access& write : step->writes) {
          if (write.updates) need(*write.updates, first);
        }
        for (const plan::Access& read : step->reads) need(read.value, first);
      } else if (const auto* print = std::get_if<plan::Print>(&item.content)) {
        name = "print";
        need(print->tensor.value, first);
      } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
        name = "if " + branch->name;
        visit(*branch, first, last, depth + 1);
      } else {
        name = "loop " + std::get<plan::Loop>(item.content).name;
        visit(std::get<plan::Loop>(item.content), first, last, depth + 1);
      }
      timeline_.ticks[first] = timeline_.ticks[last] = name;
      if (last > first) timeline_.controls.push_back({name, first, last, depth});
    }
  }

  void visit(const plan::Branch& branch, size_t first, size_t last, int depth) {
    for (const plan::Phi& phi : branch.phis) define(phi.result, last);
    Live after_then = live();
    for (const plan::Phi& phi : branch.phis) after_then.insert(phi.then_value);
    Live before = live();
    for (const plan::Phi& phi : branch.phis) before.insert(phi.else_value);
    if (!branch.else_body.empty()) {
      replace_live(before, last);
      walk(branch.else_body, depth);
      before = live();
    }
    replace_live(after_then, branch.else_body.empty() ? last : mentions_.items.at(branch.else_body.data()).first);
    walk(branch.then_body, depth);
    for (ValueId value : before) need(value, first);
    if (branch.condition) need(*branch.condition, first);
  }

  void visit(const plan::Loop& loop, size_t first, size_t last, int depth) {
    for (const plan::Carried& carried : loop.carried) define(carried.result, last);
    for (const plan::Carried& carried : loop.carried) need(carried.next, last);
    // What an iteration takes from before the loop, the next iteration needs again.
    for (ValueId value : plan_.values.ids()) {
      if (span_of(value).first < first && span_of(value).last > first && span_of(value).last <= last) need(value, last);
    }
    walk(loop.body, depth);
    if (loop.counter) define(*loop.counter, first);
    for (const plan::Carried& carried : loop.carried) define(carried.param, first);
    for (const plan::Carried& carried : loop.carried) need(carried.initial, first);
  }

  const plan::Plan& plan_;
  plan::Mentions mentions_;
  std::map<ValueId, size_t> needed_until_;
  PlanTimeline timeline_;
};

void find_origins(std::vector<Stay>& stays) {
  std::ranges::sort(stays, {}, [](const Stay& stay) { return std::tuple(stay.first, stay.last, stay.value); });
  std::map<std::tuple<size_t, int64_t, int64_t>, Stay*> by_end;
  std::map<int64_t, int64_t> used;  // Disjoint ranges of bytes.
  for (Stay& stay : stays) {
    int64_t low = stay.low;
    int64_t high = stay.high;
    for (auto range = used.lower_bound(high); range != used.begin() && std::prev(range)->second > stay.low;) {
      stay.origin = PlanTimeline::Origin::Reused;
      low = std::min(low, std::prev(range)->first);
      high = std::max(high, std::prev(range)->second);
      range = used.erase(std::prev(range));
    }
    used[low] = high;
    if (const auto before = by_end.extract({stay.first, stay.low, stay.high}); !before.empty()) {
      stay.origin = PlanTimeline::Origin::InPlace;
      before.mapped()->is_taken_over = true;
    }
    by_end[{stay.last, stay.low, stay.high}] = &stay;
  }
}

}  // namespace

std::vector<int64_t> PlanTimeline::live_bytes(plan::SpaceId space) const {
  std::vector<int64_t> bytes(ticks.size() + 1);
  for (const Stay& stay : stays[space]) {
    bytes[stay.first + (stay.origin == Origin::InPlace ? 1 : 0)] += stay.high - stay.low;
    bytes[stay.last + 1] -= stay.high - stay.low;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  bytes.pop_back();
  return bytes;
}

PlanTimeline timeline_of(const plan::Plan& plan) {
  PlanTimeline timeline = StayFinder(plan).run();
  for (std::vector<Stay>& stays : timeline.stays) find_origins(stays);
  return timeline;
}

}  // namespace fuseproof::cli
