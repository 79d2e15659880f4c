#include "compiler/kernel/make_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/fusion/scheduler.h"
#include "compiler/ir/error.h"
#include "compiler/kernel/lowering.h"
#include "compiler/kernel/reuse.h"

namespace fuseproof {
namespace {

struct Nest {
  std::string_view name;
  void (*lower)(Lowering&);
};

/// The table is indexed by `ScheduleKind`.
constexpr auto kNests = std::to_array<Nest>({
    {"pointwise", lower_pointwise_nest},
    {"transpose", lower_transpose},
    {"inner-reduction", lower_reduction},
    {"outer-reduction", lower_reduction},
    {"matmul", lower_matmul},
    {"scan", lower_serial_scan},
    {"block-scan", lower_block_scan},
    {"scatter", lower_scatter},
});

std::string_view name_of(const Schedule& schedule) {
  if (schedule.fusion.parts > 1) return "grid-reduction";
  if (schedule.passes.size() < 2 || schedule.fusion.is_scan()) return kNests.at(index_of(schedule.kind)).name;
  if (std::ranges::any_of(schedule.assignments,
                          [](const auto& assignment) { return assignment.second == kernel::BufferKind::Shared; }))
    return "shared-persistent";
  return schedule.is_inner() ? "inner-persistent" : "outer-persistent";
}

/// Writes the notes, with the line numbers that the kernel has once its barriers are in.
struct NoteWriter {
  const KernelDraft& draft;
  const BarrierPlanner::Barriers& barriers;
  std::vector<std::string>& notes;

  Line shifted(Line line) const {
    return line + static_cast<Line>(std::distance(barriers.begin(), barriers.upper_bound(line)));
  }
  std::string text_of(const Interval& lines) const {
    return fmt::format("[{}, {}]", shifted(lines.first), shifted(lines.last));
  }
  std::string text_of(const OnChipAccess& access) const {
    return fmt::format("{} {} {}", shifted(access.line), access.is_store ? "writes" : "reads", name_of(access.buffer));
  }

  void add(kernel::BufferRef buffer, const Liveness& liveness) const {
    notes.push_back(fmt::format("{} holds {}: inner interval {}, outer {}", name_of(buffer),
                                draft.roles.at(buffer).purpose, text_of(liveness.inner), text_of(liveness.outer)));
  }

  void add(const Reuse& reuse) const {
    constexpr std::array kWays = {"their outer intervals are apart", "in place, element by element", "after a barrier"};
    constexpr std::array kLosses = {"it saves nothing", "it saves nothing", "a barrier would free too little"};
    const bool is_made = overlap(draft.kernel.buffer(reuse.donor), draft.kernel.buffer(reuse.recipient));
    std::string why = reuse.objection;
    if (reuse.sharing != Sharing::Never) why = (is_made ? kWays : kLosses).at(index_of(reuse.sharing));
    notes.push_back(fmt::format("  {} {}: {}", is_made ? "reuses" : "does not reuse", name_of(reuse.donor), why));
  }

  void add(Line line, const BarrierPlanner::Reason& reason) const {
    notes.push_back(fmt::format("barrier at {}: {}, and then{} {} in another thread", shifted(line) - 1,
                                text_of(*reason.earlier), reason.is_across_iterations ? " on the next iteration" : "",
                                text_of(*reason.later)));
  }
};

}  // namespace

kernel::Kernel finish_kernel(KernelDraft draft, const Options& options, std::vector<std::string>& notes) {
  if (draft.roles.empty()) return std::move(draft.kernel);
  const ScopeMap map(draft);
  const BarrierPlanner planner(draft.kernel, map);
  const std::vector<Reuse> reuses = place_buffers(draft, map, planner, options);
  const BarrierPlanner::Barriers barriers = planner.plan();

  const NoteWriter writer{draft, barriers, notes};
  for (const auto& [buffer, liveness] : map.buffers()) {
    writer.add(buffer, liveness);
    for (const Reuse& reuse : reuses) {
      if (reuse.recipient == buffer) writer.add(reuse);
    }
  }
  for (const auto& [line, reason] : barriers) writer.add(line, reason);

  insert_barriers(draft.kernel, barriers);
  return std::move(draft.kernel);
}

kernel::Kernel make_kernel(const Fusion& fusion, const Options& options, std::vector<std::string>& notes) {
  const std::optional<Schedule> scheduled = schedule(fusion, options);
  if (!scheduled) internal_error("the rows of line {} do not fit on the chip", fusion.lines.back());
  Lowering lowering(*scheduled, options);
  lowering.builder.kernel().scheduler = name_of(*scheduled);
  kNests.at(index_of(scheduled->kind)).lower(lowering);

  kernel::Kernel kernel = finish_kernel(std::move(lowering.builder).finish(), options, notes);
  if (kernel.blocks() > kernel::kMaxGridBlocks)
    unsupported({fusion.lines.back(), 1}, "the kernel would need more than 2^31 blocks");
  if (kernel.shared.bytes > options.device.shared_bytes || kernel.threads() > options.device.max_threads)
    internal_error("the {} kernel of line {} does not fit the target", kernel.scheduler, fusion.lines.back());
  return kernel;
}

}  // namespace fuseproof
