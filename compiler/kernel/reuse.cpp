// Lets a kernel's buffers lie on each other. Lines alone do not say when a buffer is dead, because loops come round:
//
//   W[t] = ...                           W's last line is before B's first, yet the next row reads W again.
//   for row {
//     for t { A[t] = W[t] * ... }        A is declared in the loop, and iteration t reads only A[t] before it
//     for t { B[t] = f(A[t]) }           writes B[t]. So B may lie exactly on A, but on no part of W.
//     for t { ... = B[t] }
//   }

#include "compiler/kernel/reuse.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/faults/faults.h"

namespace fuseproof {
namespace {

using kernel::BufferKind;
using kernel::BufferRef;

/// A barrier is added only if it frees at least one part in this many of the device's shared memory.
constexpr int64_t kWorthABarrier = 8;

class ReuseAnalysis {
 public:
  ReuseAnalysis(const KernelDraft& draft, const ScopeMap& map, const BarrierPlanner& planner)
      : draft_(draft), map_(map), planner_(planner), barriers_(planner.plan()) {}

  Reuse consider(BufferRef donor, BufferRef recipient) const {
    const Liveness& old = map_.buffers().at(donor);
    const Liveness& fresh = map_.buffers().at(recipient);
    const DType from = draft_.kernel.buffer(donor).dtype;
    const DType to = draft_.kernel.buffer(recipient).dtype;
    const bool is_local = donor.kind == BufferKind::Local;
    const bool is_after_last_line = old.inner.last < fresh.inner.first;
    const bool are_apart = old.outer.last < fresh.outer.first || (planted(Fault::ReuseByLines) && is_after_last_line);
    const auto reuse = [&](Sharing sharing, std::string objection = "") {
      return Reuse{donor, recipient, sharing, std::move(objection)};
    };

    if (!is_after_last_line) return reuse(Sharing::Never, "both are live at once");
    if (is_local && size_of(from) != size_of(to))
      return reuse(Sharing::Never, "registers are shared only at one width");
    if (are_apart && (is_local || for_all(old, fresh, [&](auto& a, auto& b) {
                        return BarrierPlanner::are_ordered(a, b, barriers_);
                      })))
      return reuse(Sharing::Outer);

    std::string objection = are_apart ? "" : objection_of_loops(old, fresh);
    if (objection.empty() && !is_local &&
        !for_all(old, fresh, [&](auto& a, auto& b) { return !planner_.conflict(a, 0, b, 0); }))
      objection = "other threads may still use it";
    // The CUDA compiler may reorder a load and a store of different types, unless a barrier stands between them.
    if (objection.empty() && !is_local && from != to)
      return reuse(Sharing::Never, "the dtype changes with no barrier between");
    if (objection.empty()) return reuse(Sharing::Inner);
    const bool can_wait = are_apart && from == to && for_all(old, fresh, BarrierPlanner::can_be_ordered);
    return reuse(can_wait ? Sharing::AfterBarrier : Sharing::Never, objection);
  }

 private:
  template <class Test>
  static bool for_all(const Liveness& old, const Liveness& fresh, const Test& test) {
    return std::ranges::all_of(old.accesses, [&](const OnChipAccess* a) {
      return std::ranges::all_of(fresh.accesses, [&](const OnChipAccess* b) { return test(*a, *b); });
    });
  }

  std::string objection_of_loops(const Liveness& old, const Liveness& fresh) const {
    for (const OnChipAccess* use : old.accesses) {
      for (const OnChipAccess* store : fresh.accesses) {
        if (std::string objection = store->is_store ? objection_of_loops(*use, *store) : ""; !objection.empty())
          return objection;
      }
    }
    return "";
  }

  /// The use comes first in the text. So it also comes first in time for every element that both touch, provided that
  /// in each loop around both they touch that element on one and the same iteration.
  std::string objection_of_loops(const OnChipAccess& use, const OnChipAccess& store) const {
    std::vector<VarId> loops;
    for (const Scope& scope : common_scopes(use, store)) {
      if (scope.loop) loops.push_back(*scope.loop);
    }
    // Neither buffer outlives an iteration of the loops that both are declared in.
    size_t level = std::min(draft_.roles.at(use.buffer).depth, draft_.roles.at(store.buffer).depth);
    if (planted(Fault::ReuseInInnerLoop) && !loops.empty()) level = loops.size() - 1;

    Affine used = use.element;
    Affine stored = store.element;
    for (; level < loops.size(); ++level) {
      const VarId loop = loops[level];
      const std::string& name = draft_.kernel.variables[loop].name;
      const int64_t stride = used.stride(loop);
      if (stride == 0) return fmt::format("the next iteration of '{}' uses the same elements again", name);
      if (planted(Fault::ReuseAtOtherIndex)) continue;
      used = used - Affine::of(loop, stride);
      stored = stored - Affine::of(loop, stride);
      const int64_t spread = std::max(used.highest(use.extents) - stored.lowest(store.extents),
                                      stored.highest(store.extents) - used.lowest(use.extents));
      if (stored.stride(loop) != 0 || spread >= std::abs(stride))
        return fmt::format("one iteration of '{}' writes elements that another uses", name);
    }
    return "";
  }

  const KernelDraft& draft_;
  const ScopeMap& map_;
  const BarrierPlanner& planner_;
  BarrierPlanner::Barriers barriers_;  ///< The kernel needs these even without reuse.
};

/// Places the largest buffer first, each at the lowest address that every buffer under it allows. So a buffer is
/// checked against all earlier users of its bytes, and not just the last, and a small one can fill a hole.
kernel::OnChipMemory pack(kernel::OnChipMemory memory, BufferKind kind, const std::vector<Reuse>& reuses,
                          bool pays_barriers) {
  const auto allows = [&](size_t a, size_t b, bool at_same_address) {
    const std::set<BufferRef> pair = {{kind, a}, {kind, b}};
    return std::ranges::any_of(reuses, [&](const Reuse& reuse) {
      return pair.contains(reuse.donor) && pair.contains(reuse.recipient) &&
             (reuse.sharing == Sharing::Outer || (reuse.sharing == Sharing::Inner && at_same_address) ||
              (reuse.sharing == Sharing::AfterBarrier && pays_barriers));
    });
  };
  std::vector<size_t> order(memory.buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-memory.buffers[i].bytes(), i); });

  memory.bytes = 0;
  std::set<int64_t> edges = {0};
  for (auto next = order.begin(); next != order.end(); ++next) {
    kernel::OnChipBuffer& buffer = memory.buffers[*next];
    for (int64_t edge : edges) {
      buffer.offset = round_up(edge, kind == BufferKind::Shared ? kernel::kMaxVectorBytes : size_of(buffer.dtype));
      const auto is_in_the_way = [&](size_t placed) {
        const kernel::OnChipBuffer& other = memory.buffers[placed];
        return overlap(buffer, other) && !allows(*next, placed, buffer.offset == other.offset);
      };
      if (std::none_of(order.begin(), next, is_in_the_way)) break;
    }
    edges.insert(buffer.offset + buffer.bytes());
    memory.bytes = std::max(memory.bytes, buffer.offset + buffer.bytes());
  }
  return memory;
}

}  // namespace

bool overlap(const kernel::OnChipBuffer& a, const kernel::OnChipBuffer& b) {
  return a.offset < b.offset + b.bytes() && b.offset < a.offset + a.bytes();
}

std::vector<Reuse> place_buffers(KernelDraft& draft, const ScopeMap& map, const BarrierPlanner& barriers,
                                 const Options& options) {
  kernel::Kernel& kernel = draft.kernel;
  for (BufferKind kind : kernel::kOnChipKinds) kernel.memory(kind) = pack(kernel.memory(kind), kind, {}, false);
  if (!options.runs(Pass::OnChipReuse) || map.buffers().size() < 2) return {};

  const ReuseAnalysis donor(draft, map, barriers);
  std::vector<Reuse> reuses;
  for (const auto& [recipient, fresh] : map.buffers()) {
    for (const auto& [candidate, old] : map.buffers()) {
      if (candidate.kind == recipient.kind && old.inner.first < fresh.inner.first)
        reuses.push_back(donor.consider(candidate, recipient));
    }
  }
  for (BufferKind kind : kernel::kOnChipKinds) {
    const kernel::OnChipMemory for_free = pack(kernel.memory(kind), kind, reuses, false);
    const kernel::OnChipMemory at_a_price = pack(kernel.memory(kind), kind, reuses, true);
    const bool is_worth_it = (for_free.bytes - at_a_price.bytes) * kWorthABarrier >= options.device.shared_bytes;
    kernel.memory(kind) = is_worth_it ? at_a_price : for_free;
  }
  return reuses;
}

}  // namespace fuseproof
