#include "compiler/tiers/problem.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "compiler/faults/faults.h"
#include "compiler/ir/shape.h"
#include "compiler/memory/arena.h"

namespace fuseproof {
namespace {

constexpr int64_t kPackingWork = 500'000;

size_t count_pins(const TierProblem& problem) {
  return static_cast<size_t>(std::ranges::count(problem.buffers, Tier::L1, &TierProblem::Buffer::pin));
}

}  // namespace

TickOrder given_order(const TierProblem& problem) {
  TickOrder order(problem.ticks.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<std::pair<size_t, size_t>> lives_in(const TierProblem& problem, const TickOrder& order) {
  std::vector<size_t> places(order.size());
  for (size_t place = 0; place < order.size(); ++place) places[order[place]] = place;
  std::vector<std::pair<size_t, size_t>> lives(problem.buffers.size(), {order.size(), 0});
  for (size_t b = 0; b < lives.size(); ++b) {
    for (size_t tick : problem.buffers[b].uses)
      lives[b] = {std::min(lives[b].first, places[tick]), std::max(lives[b].second, places[tick])};
  }
  return lives;
}

std::vector<size_t> admit(const TierProblem& problem, const Wish& wish) {
  const auto lives = lives_in(problem, wish.order);
  std::vector<int64_t> loads(wish.order.size());
  std::vector<size_t> admitted;
  const auto offer = [&](size_t b) {
    const auto [first, last] = lives[b];
    const auto during =
        std::span(loads).subspan(first, last - first + (planted(Fault::L1Overflow) && last > first ? 0 : 1));
    if (std::ranges::max(during) > problem.budget - problem.buffers[b].bytes) return;
    for (int64_t& load : during) load += problem.buffers[b].bytes;
    admitted.push_back(b);
  };
  for (size_t b = 0; b < lives.size(); ++b) {
    if (problem.buffers[b].pin == Tier::L1) offer(b);
  }
  if (admitted.size() < count_pins(problem)) return admitted;
  for (size_t b : wish.buffers) {
    if (!problem.buffers[b].pin) offer(b);
  }
  return admitted;
}

std::optional<TierChoice> grant(const TierProblem& problem, const Wish& wish) {
  const std::vector<size_t> admitted = admit(problem, wish);
  const size_t pins = count_pins(problem);
  if (admitted.size() < pins) return std::nullopt;
  const auto lives = lives_in(problem, wish.order);
  std::vector<Allocation> allocations;
  for (size_t b : admitted)
    allocations.push_back(Allocation::whole(problem.buffers[b].bytes, 1, lives[b].first, lives[b].second));

  Packing packing = pack_arena(allocations, problem.budget, {kPackingWork});
  if (packing.bytes > problem.budget && !planted(Fault::L1Overflow)) {
    packing = pack_arena(std::span(allocations).first(pins), problem.budget, {kPackingWork});
    if (packing.bytes > problem.budget) return std::nullopt;
  }
  TierChoice choice{wish.order, std::vector<std::optional<int64_t>>(problem.buffers.size())};
  std::vector<PlacedAllocation> placed;
  for (size_t i = 0; i < admitted.size(); ++i) {
    const bool is_packed = i < packing.offsets.size();
    const int64_t offset = is_packed ? packing.offsets[i] : lowest_free_offset(allocations[i], 0, placed);
    if (!is_packed && offset + allocations[i].bytes > problem.budget) continue;
    choice.offsets[admitted[i]] = offset;
    placed.push_back({&allocations[i], offset});
  }
  return choice;
}

int64_t dram_bytes_of(const Traffic& traffic, const TierChoice& choice) {
  int64_t bytes = traffic.fixed;
  for (const auto& [buffer, moved] : traffic.by_buffer) bytes = checked_add(bytes, choice.offsets[buffer] ? 0 : moved);
  for (const std::vector<Traffic>& arms : traffic.nested) {
    int64_t dearest = 0;
    for (const Traffic& arm : arms) dearest = std::max(dearest, dram_bytes_of(arm, choice));
    bytes = checked_add(bytes, dearest);
  }
  return checked_mul(bytes, traffic.trip_count);
}

}  // namespace fuseproof
