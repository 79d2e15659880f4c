#include <algorithm>
#include <numeric>

#include "compiler/tiers/policies.h"

namespace fuseproof {
namespace {

/// Every subset of a join's operands is tried, so the operands beyond this many go to DRAM.
constexpr size_t kMostJoinOperands = 12;

using Precedence = std::vector<std::vector<size_t>>;

/// For each tick, finds the buffer that it fills, provided that it fills only that one, and that the buffer has a
/// single reader, in the same stretch.
std::vector<std::optional<size_t>> links_of(const TierProblem& problem) {
  std::vector<std::optional<size_t>> links(problem.ticks.size());
  std::vector<bool> is_taken(problem.ticks.size());
  for (size_t b = 0; b < problem.buffers.size(); ++b) {
    const std::vector<size_t>& uses = problem.buffers[b].uses;
    const bool is_link = uses.size() == 2 && problem.ticks[uses[0]].stretch == problem.ticks[uses[1]].stretch &&
                         problem.buffers[b].pin != Tier::Dram && !is_taken[uses[0]];
    links[uses[0]] = is_link ? std::optional(b) : std::nullopt;
    is_taken[uses[0]] = true;
  }
  return links;
}

Precedence precedence_of(const TierProblem& problem) {
  Precedence precedence;
  for (const TierProblem::Tick& tick : problem.ticks) precedence.push_back(tick.after);
  return precedence;
}

/// Puts each tick right after those that it waits for, which come in the order of its list.
TickOrder post_order(const Precedence& precedence) {
  std::vector<bool> is_awaited(precedence.size());
  for (const std::vector<size_t>& earlier : precedence) {
    for (size_t tick : earlier) is_awaited[tick] = true;
  }
  TickOrder order;
  std::vector<size_t> visited(precedence.size());  // How far along its list each tick is, plus 1.
  for (size_t root = 0; root < precedence.size(); ++root) {
    if (is_awaited[root]) continue;
    for (std::vector<size_t> path = {root}; !path.empty();) {
      const size_t tick = path.back();
      if (const size_t next = visited[tick]++; next < precedence[tick].size()) {
        if (visited[precedence[tick][next]] == 0) path.push_back(precedence[tick][next]);
        continue;
      }
      order.push_back(tick);
      path.pop_back();
    }
  }
  return order;
}

}  // namespace

Wish depth_first(const TierProblem& problem) {
  const auto links = links_of(problem);
  const auto bytes_of = [&](const std::optional<size_t>& link) { return link ? problem.buffers[*link].bytes : 0; };
  Wish wish{post_order(precedence_of(problem))};
  for (size_t place = 0; place + 1 < wish.order.size(); ++place) {
    const std::optional<size_t>& link = links[wish.order[place]];
    const size_t next = wish.order[place + 1];
    if (link && problem.buffers[*link].uses[1] == next && bytes_of(link) + bytes_of(links[next]) < problem.budget)
      wish.buffers.push_back(*link);
  }
  return wish;
}

JoinChoice choose_at_join(std::span<const JoinOperand> operands, std::optional<int64_t> result_bytes, int64_t budget) {
  // The peak is lowest if the operand that needs most, beyond the bytes that it leaves behind, is computed first.
  std::vector<size_t> order(std::min(operands.size(), kMostJoinOperands));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(operands[i].bytes - operands[i].peak, i); });

  JoinChoice best;
  for (size_t subset = 0; subset < size_t{1} << order.size(); ++subset) {
    JoinChoice choice;
    for (size_t i : order) {
      if ((subset >> i) % 2 == 0) continue;
      choice.operands.push_back(i);
      choice.peak = std::max(choice.peak, choice.bytes + operands[i].peak);
      choice.bytes += operands[i].bytes;
    }
    choice.keeps_result = result_bytes && choice.bytes + *result_bytes <= budget;
    choice.bytes += choice.keeps_result ? result_bytes.value_or(0) : 0;
    if (choice.peak < budget && choice.bytes <= budget && choice.bytes > best.bytes) best = std::move(choice);
  }
  return best;
}

Wish join_greedy(const TierProblem& problem) {
  auto in_l1 = links_of(problem);
  Precedence precedence = precedence_of(problem);
  std::vector<int64_t> peaks(problem.ticks.size());
  for (size_t tick = 0; tick < problem.ticks.size(); ++tick) {
    std::vector<size_t> producers;
    std::vector<JoinOperand> operands;
    for (size_t earlier : precedence[tick]) {
      const std::optional<size_t>& link = in_l1[earlier];
      if (!link || problem.buffers[*link].uses[1] != tick) continue;
      producers.push_back(earlier);
      operands.push_back({problem.buffers[*link].bytes, peaks[earlier]});
    }
    std::optional<size_t>& result = in_l1[tick];
    const JoinChoice choice =
        choose_at_join(operands, result ? std::optional(problem.buffers[*result].bytes) : std::nullopt, problem.budget);
    if (!choice.keeps_result) result.reset();
    peaks[tick] = std::max(choice.peak, choice.bytes);
    for (size_t i = 0; i < producers.size(); ++i) {
      if (std::ranges::count(choice.operands, i) == 0) in_l1[producers[i]].reset();
    }
    // What goes to DRAM is computed first, while L1 is empty.
    for (size_t i : choice.operands) {
      std::erase(precedence[tick], producers[i]);
      precedence[tick].push_back(producers[i]);
    }
  }
  Wish wish{post_order(precedence)};
  for (const std::optional<size_t>& link : in_l1) {
    if (link) wish.buffers.push_back(*link);
  }
  return wish;
}

}  // namespace fuseproof
