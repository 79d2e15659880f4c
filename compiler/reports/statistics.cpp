#include "compiler/reports/statistics.h"

#include <algorithm>
#include <map>

#include "compiler/memory/traffic.h"
#include "compiler/reports/sector_use.h"

namespace fuseproof {
namespace {

int64_t bytes_in(Tier tier, const plan::Plan& plan, const std::vector<plan::Access>& accesses, const Shape& domain) {
  int64_t bytes = 0;
  std::map<plan::ValueId, std::vector<Touch>> by_value;
  for (const plan::Access& access : accesses) {
    const plan::Value& value = plan.values[access.value];
    if (plan.spaces[value.space].tier != tier) continue;
    if (access.index) by_value[access.value].push_back({access.index->front(), dtype_of(plan, access), access.lookups});
    if (!access.index) bytes += elements_in(value, DType::U8);
  }
  for (const auto& [value, touches] : by_value) bytes += distinct_bytes(touches, plan.values[value].type, domain);
  return bytes;
}

/// A scatter that adds also reads what it writes.
bool adds(const kernel::Body& body) {
  bool found = false;
  for_each_transfer(body, [&](const kernel::Transfer& transfer) { found |= transfer.adds; });
  return found;
}

int64_t traffic(Tier tier, const plan::Plan& plan, const plan::Sequence& sequence) {
  int64_t bytes = 0;
  for (const plan::Item& item : sequence) {
    if (const auto* step = std::get_if<plan::Step>(&item.content)) {
      bytes = checked_add(bytes, bytes_in(tier, plan, step->reads, step->domain) +
                                     (bytes_in(tier, plan, step->writes, step->domain) *
                                      (step->kernel && adds(step->kernel->body) ? 2 : 1)));
    } else if (const auto* branch = std::get_if<plan::Branch>(&item.content)) {
      bytes =
          checked_add(bytes, std::max(traffic(tier, plan, branch->then_body), traffic(tier, plan, branch->else_body)));
    } else if (const auto* loop = std::get_if<plan::Loop>(&item.content)) {
      bytes = checked_add(bytes, checked_mul(loop->trip_count, traffic(tier, plan, loop->body)));
    }
  }
  return bytes;
}

}  // namespace

Statistics statistics_of(const plan::Plan& plan) {
  Statistics statistics;
  statistics.dram_bytes = traffic(Tier::Dram, plan, plan.body);
  statistics.l1_bytes = traffic(Tier::L1, plan, plan.body);
  statistics.sector_use = sector_use(plan);
  for (const plan::Space& space : plan.spaces) {
    if (space.kind == plan::SpaceKind::Arena)
      (space.tier == Tier::L1 ? statistics.l1_arena_bytes : statistics.arena_bytes) += space.bytes;
  }
  plan::for_each_step(plan.body, [&](const plan::Step& step) {
    if (!step.kernel) return;
    ++statistics.kernels;
    statistics.shared_bytes = std::max(statistics.shared_bytes, step.kernel->shared.bytes);
    statistics.local_bytes = std::max(statistics.local_bytes, step.kernel->local.bytes);
  });
  return statistics;
}

}  // namespace fuseproof
