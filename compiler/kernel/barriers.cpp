#include "compiler/kernel/barriers.h"

#include <algorithm>

#include "compiler/faults/faults.h"
#include "compiler/ir/error.h"

namespace fuseproof {
namespace {

using Barriers = BarrierPlanner::Barriers;
using Reason = BarrierPlanner::Reason;

constexpr int16_t kNobody = -1;
constexpr int16_t kSeveral = -2;

/// Lists a block's accesses. The variables that the index ignores stay at 0, where our splits let most threads in.
class TouchFinder {
 public:
  TouchFinder(const kernel::Kernel& kernel, const OnChipAccess& access)
      : access_(access),
        thread_(kernel.flatten(kernel.thread_vars)),
        vars_(kernel.thread_vars),
        point_(access.extents.size()),
        touchers_(static_cast<size_t>(kernel.buffer(access.buffer).elements), kNobody) {
    for (VarId var : access.element.variables()) {
      if (std::ranges::count(vars_, var) == 0) vars_.push_back(var);
    }
    for (const Scope& scope : access.scopes) {
      if (!scope.loop && std::ranges::all_of(scope.flat.strides(), [](int64_t stride) { return stride >= 0; }))
        guards_.push_back(&scope);
    }
  }

  std::vector<int16_t> run() && {
    visit(0);
    return std::move(touchers_);
  }

 private:
  void visit(size_t depth) {
    if (depth < vars_.size()) {
      const size_t var = index_of(vars_[depth]);
      for (point_[var] = 0; point_[var] < access_.extents[var]; ++point_[var]) visit(depth + 1);
      return;
    }
    if (std::ranges::any_of(guards_, [&](const Scope* guard) { return guard->flat.at(point_) >= guard->count; }))
      return;
    int16_t& toucher = touchers_.at(static_cast<size_t>(access_.element.at(point_)));
    const auto thread = static_cast<int16_t>(thread_.at(point_));
    toucher = toucher == kNobody || toucher == thread ? thread : kSeveral;
  }

  const OnChipAccess& access_;
  Affine thread_;
  std::vector<VarId> vars_;
  std::vector<const Scope*> guards_;
  std::vector<int64_t> point_;
  std::vector<int16_t> touchers_;
};

bool has_barrier(const Barriers& barriers, Line after, Line until) {
  const auto next = barriers.upper_bound(after);
  return next != barriers.end() && next->first <= until;
}

/// A barrier on the way round the innermost loop is also on the way round the others.
std::optional<Interval> innermost_common_loop(const OnChipAccess& a, const OnChipAccess& b) {
  std::optional<Interval> lines;
  for (const Scope& scope : common_scopes(a, b)) {
    if (scope.loop) lines = scope.lines;
  }
  return lines;
}

bool is_met(const Reason& need, const Barriers& barriers) {
  if (!need.is_across_iterations) return has_barrier(barriers, need.earlier->line, need.later->line);
  const std::optional<Interval> loop = innermost_common_loop(*need.earlier, *need.later);
  return !loop || has_barrier(barriers, need.earlier->line, loop->last) ||
         has_barrier(barriers, loop->first, need.later->line);
}

/// The line of the outermost statement that holds `access` but not `other`.
Line start_apart_from(const OnChipAccess& access, const OnChipAccess& other) {
  const size_t common = common_scopes(access, other).size();
  return common < access.scopes.size() ? access.scopes[common].lines.first : access.line;
}

/// Places a barrier as late as possible, so that it serves the most other conflicts, but outside the loops that it need
/// not be in.
Line place_for(const Reason& need) {
  if (!BarrierPlanner::can_be_ordered(*need.earlier, *need.later))
    internal_error("two threads meet in {} inside a split", name_of(need.later->buffer));
  if (need.is_across_iterations) return common_scopes(*need.earlier, *need.later).back().lines.last;
  if (planted(Fault::HoistedBarrier) && need.earlier->is_store) return start_apart_from(*need.earlier, *need.later);
  return start_apart_from(*need.later, *need.earlier);
}

bool is_overlooked(const Reason& need) {
  return (planted(Fault::MissingBarrier) && need.earlier->is_store && !need.later->is_store) ||
         (planted(Fault::NoBarrierAfterRead) && !need.earlier->is_store) ||
         (planted(Fault::BarrierByName) && need.earlier->buffer != need.later->buffer);
}

void insert(kernel::Body& body, Line& line, const Barriers& barriers) {
  kernel::Body with;
  for (kernel::Statement& statement : body) {
    if (barriers.contains(line++)) with.push_back({kernel::Barrier{}});
    if (kernel::Body* inner = body_of(statement)) insert(*inner, line, barriers);
    with.push_back(std::move(statement));
  }
  if (barriers.contains(line++)) with.push_back({kernel::Barrier{}});
  body = std::move(with);
}

}  // namespace

BarrierPlanner::BarrierPlanner(const kernel::Kernel& kernel, const ScopeMap& map) : kernel_(kernel) {
  for (const OnChipAccess& access : map.accesses()) {
    if (access.buffer.kind == kernel::BufferKind::Shared) touchers_[&access] = TouchFinder(kernel, access).run();
  }
}

bool BarrierPlanner::conflict(const OnChipAccess& a, int64_t a_offset, const OnChipAccess& b, int64_t b_offset) const {
  const kernel::OnChipBuffer& one = kernel_.buffer(a.buffer);
  const kernel::OnChipBuffer& other = kernel_.buffer(b.buffer);
  const int64_t first = std::max(a_offset, b_offset);
  const int64_t end = std::min(a_offset + one.bytes(), b_offset + other.bytes());
  if (first >= end || (!a.is_store && !b.is_store)) return false;

  const std::vector<int16_t>& of_a = touchers_.at(&a);
  const std::vector<int16_t>& of_b = touchers_.at(&b);
  for (int64_t byte = first; byte < end; byte += std::min(size_of(one.dtype), size_of(other.dtype))) {
    const int16_t x = of_a[static_cast<size_t>((byte - a_offset) / size_of(one.dtype))];
    const int16_t y = of_b[static_cast<size_t>((byte - b_offset) / size_of(other.dtype))];
    if (x != kNobody && y != kNobody && (x != y || x == kSeveral)) return true;
  }
  return false;
}

bool BarrierPlanner::are_ordered(const OnChipAccess& a, const OnChipAccess& b, const Barriers& barriers) {
  return is_met({&a, &b, false}, barriers) && is_met({&b, &a, true}, barriers);
}

bool BarrierPlanner::can_be_ordered(const OnChipAccess& a, const OnChipAccess& b) {
  return std::ranges::all_of(common_scopes(a, b), [](const Scope& scope) { return scope.loop.has_value(); });
}

/// The conflicts within an iteration come first, in the order of their later access.
std::vector<Reason> BarrierPlanner::conflicts() const {
  std::vector<Reason> all;
  std::vector<Reason> across_iterations;
  for (auto later = touchers_.begin(); later != touchers_.end(); ++later) {
    for (auto earlier = touchers_.begin(); earlier != later; ++earlier) {
      const OnChipAccess& a = *earlier->first;
      const OnChipAccess& b = *later->first;
      if (!conflict(a, kernel_.buffer(a.buffer).offset, b, kernel_.buffer(b.buffer).offset)) continue;
      all.push_back({&a, &b, false});
      across_iterations.push_back({&b, &a, true});
    }
  }
  all.insert(all.end(), across_iterations.begin(), across_iterations.end());
  std::erase_if(all, [&](const Reason& need) { return is_overlooked(need); });
  return all;
}

Barriers BarrierPlanner::plan() const {
  const std::vector<Reason> needs = conflicts();
  Barriers barriers;
  for (const Reason& need : needs) {
    if (!is_met(need, barriers)) barriers.emplace(place_for(need), need);
  }
  // A barrier that was placed early may have been made needless by a later one in an inner loop.
  for (const auto& [line, reason] : Barriers(barriers)) {
    barriers.erase(line);
    const auto unmet = std::ranges::find_if(needs, [&](const Reason& need) { return !is_met(need, barriers); });
    if (unmet != needs.end()) barriers.emplace(line, *unmet);
  }
  return barriers;
}

void insert_barriers(kernel::Kernel& kernel, const Barriers& barriers) {
  Line line = 1;
  if (!barriers.empty()) insert(kernel.body, line, barriers);
}

}  // namespace fuseproof
