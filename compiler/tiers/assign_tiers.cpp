#include "compiler/tiers/assign_tiers.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/tiers/describe_problem.h"
#include "compiler/tiers/policies.h"

namespace fuseproof {
namespace {

std::optional<TierChoice> choose(const TierProblem& problem, Policy policy) {
  switch (policy) {
    case Policy::Dram: return grant(problem, {given_order(problem)});
    case Policy::DepthFirst: return grant(problem, depth_first(problem));
    case Policy::JoinGreedy: return grant(problem, join_greedy(problem));
    case Policy::Exact: return best_tiers(problem, search_tiers(problem));
    default: return search_tiers(problem);
  }
}

/// Names the pinned values that take most at once, in the program's own order.
[[noreturn]] void explain_pins(const Function& graph, const AliasDb& storages, const DescribedProblem& described,
                               Policy policy) {
  const TierProblem& problem = described.problem;
  std::pair<int64_t, std::vector<std::string>> worst;
  int line = 0;
  for (size_t tick = 0; tick < problem.ticks.size(); ++tick) {
    decltype(worst) live;
    int latest = 0;
    for (size_t b = 0; b < problem.buffers.size(); ++b) {
      const TierProblem::Buffer& buffer = problem.buffers[b];
      if (buffer.pin != Tier::L1 || buffer.uses.front() > tick || buffer.uses.back() < tick) continue;
      const Storage& storage = storages.storages[described.storages[b]];
      live.first += buffer.bytes;
      live.second.push_back(graph.name_of(storage.root));
      latest = storage.line;
    }
    if (live.first > worst.first) std::tie(worst, line) = std::pair(live, latest);
  }
  const auto& [bytes, names] = worst;
  const std::string advice = names.size() > 1 && policy != Policy::Auto && policy != Policy::Exact
                                 ? "; --policy auto would try other orders"
                                 : "";
  if (bytes <= problem.budget)
    bad_input({line, 1}, "the pinned values do not fit together in the {} bytes of L1{}", problem.budget, advice);
  bad_input({line, 1}, "{} cannot be in L1: {} {} bytes{}, and --l1 is {}{}", fmt::join(names, " and "),
            names.size() > 1 ? "they take" : "it takes", bytes, names.size() > 1 ? " at once" : "", problem.budget,
            advice);
}

void reorder(std::vector<Segment>& segments, const std::map<const Fusion*, size_t>& places) {
  std::vector<std::pair<size_t, size_t>> kernels;  // Each pair is a kernel's new place and its old index.
  for (size_t i = 0; i < segments.size(); ++i) {
    if (const auto* fusion = std::get_if<Fusion>(&segments[i].content)) {
      kernels.emplace_back(places.at(fusion), i);
    } else {
      for (std::vector<Segment>& block : std::get<HostSegment>(segments[i].content).blocks) reorder(block, places);
    }
  }
  std::ranges::sort(kernels);
  std::vector<Segment> ordered;
  ordered.reserve(segments.size());
  auto next = kernels.begin();
  for (Segment& segment : segments)
    ordered.push_back(std::move(std::holds_alternative<Fusion>(segment.content) ? segments[next++->second] : segment));
  segments = std::move(ordered);
}

}  // namespace

L1Offsets assign_tiers(const Function& graph, std::vector<Segment>& segments, const AliasDb& storages,
                       Context& context) {
  const Policy policy = context.options.runs(Pass::Place) ? context.options.policy : Policy::Dram;
  if (context.pins.empty() && (policy == Policy::Dram || context.options.device.l1_bytes == 0)) return {};
  const DescribedProblem described = describe_problem(graph, segments, storages, context);
  const std::optional<TierChoice> choice = choose(described.problem, policy);
  if (!choice) explain_pins(graph, storages, described, policy);

  L1Offsets offsets;
  for (size_t b = 0; b < described.storages.size(); ++b) {
    const Storage& storage = storages.storages[described.storages[b]];
    const std::string name = graph.name_of(storage.root);
    const int64_t traffic = described.problem.buffers[b].saving;
    if (const std::optional<int64_t>& offset = choice->offsets[b]) {
      offsets[described.storages[b]] = *offset;
      context.made(Pass::Place, storage.line, "{} is in L1, which saves {} bytes of traffic", name, traffic);
    } else {
      context.refused(Pass::Place, storage.line, "{} stays in DRAM, with {} bytes and {} of traffic", name,
                      storage.bytes(), traffic);
    }
  }
  std::map<const Fusion*, size_t> places;
  for (size_t place = 0; place < choice->order.size(); ++place) places[described.kernels[choice->order[place]]] = place;
  reorder(segments, places);
  return offsets;
}

}  // namespace fuseproof
