#include "compiler/tiers/describe_problem.h"

#include <algorithm>
#include <set>

#include "compiler/faults/faults.h"
#include "compiler/fusion/grid_split.h"
#include "compiler/memory/lifetimes.h"
#include "compiler/memory/placement.h"
#include "compiler/memory/traffic.h"

namespace fuseproof {
namespace {

class Describer {
 public:
  Describer(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
            const Context& context)
      : graph_(graph),
        segments_(segments),
        storages_(storages),
        context_(context),
        timeline_(find_lifetimes(graph.body, segments, storages)) {}

  DescribedProblem run() && {
    problem_.budget = context_.options.device.l1_bytes;
    problem_.ticks.resize(timeline_.kernels.size());
    for (size_t tick = 0; tick < timeline_.kernels.size(); ++tick) ticks_[timeline_.kernels[tick]] = tick;
    add_buffers();
    add_stretches(segments_);
    for (size_t tick = 1; tick < problem_.ticks.size(); ++tick)
      problem_.ticks[tick].stretch = problem_.ticks[tick - 1].stretch + (joins_previous_.contains(tick) ? 0 : 1);
    add_uses_of_values();
    for (TierProblem::Tick& tick : problem_.ticks) {
      std::erase_if(tick.after, [&](size_t other) {
        return problem_.ticks[other].stretch != tick.stretch || &problem_.ticks[other] == &tick;
      });
      std::ranges::sort(tick.after);
      tick.after.erase(std::ranges::unique(tick.after).begin(), tick.after.end());
    }
    problem_.traffic = traffic_of(segments_, 1, 1);
    return {std::move(problem_), std::move(residents_), std::move(timeline_.kernels)};
  }

 private:
  void add_buffers() {
    std::map<StorageId, Tier> pins;
    for (const auto& [value, tier] : context_.pins) pins[storages_.locations[value].storage] = tier;
    for (StorageId id : storages_.storages.ids()) {
      const Storage& storage = storages_.storages[id];
      std::vector<size_t> uses = timeline_.uses[id];
      if (uses.empty() || storage.escapes || storage.bytes() == 0) continue;
      if (planted(Fault::EvictedFork) && uses.size() > 2) uses.resize(2);
      buffers_[id] = residents_.size();
      residents_.push_back(id);
      problem_.buffers.push_back({round_up(storage.bytes(), kArenaAlignment), std::move(uses),
                                  pins.contains(id) ? std::optional(pins[id]) : std::nullopt});
    }
  }

  /// The body of a custom operator stays where it was called.
  static bool can_move(const Segment& segment) {
    return std::holds_alternative<Fusion>(segment.content) &&
           std::ranges::all_of(segment.statements, [](const Node* node) { return node->inlined_at.line == 0; });
  }

  void add_stretches(const std::vector<Segment>& segments) {
    for (size_t i = 0; i < segments.size(); ++i) {
      if (const auto* host = std::get_if<HostSegment>(&segments[i].content)) {
        for (const std::vector<Segment>& block : host->blocks) add_stretches(block);
        continue;
      }
      const size_t tick = ticks_.at(&std::get<Fusion>(segments[i].content));
      if (i > 0 && can_move(segments[i - 1]) && can_move(segments[i])) joins_previous_.insert(tick);
      for (const Node* node : segments[i].statements) add_uses_of_storages(*node, statements_[node] = tick);
    }
  }

  /// A write stays behind all earlier uses of its storage, and all later ones behind it.
  void add_uses_of_storages(const Node& node, size_t tick) {
    std::vector<size_t>& after = problem_.ticks[tick].after;
    for (ValueId operand : node.operands()) {
      Users& users = users_[storages_.locations[operand].storage];
      if (users.writer) after.push_back(*users.writer);
      users.since.push_back(tick);
    }
    if (!node.in_place) return;
    Users& users = users_[storages_.locations[node.self()].storage];
    after.insert(after.end(), users.since.begin(), users.since.end());
    users = {tick, {}};
  }

  /// A statement that needs no kernel, such as a view, passes its dependencies on to its users.
  void add_uses_of_values() {
    IdVector<ValueId, std::set<size_t>> makers(graph_.values.size());
    for_each_node(graph_.body, [&](const Node& node) {
      std::set<size_t> awaited;
      for (ValueId operand : node.operands()) awaited.insert(makers[operand].begin(), makers[operand].end());
      if (const auto tick = statements_.find(&node); tick != statements_.end()) {
        std::ranges::copy(awaited, std::back_inserter(problem_.ticks[tick->second].after));
        awaited = {tick->second};
      }
      for (ValueId result : node.results) makers[result] = awaited;
    });
  }

  /// `runs` also counts the iterations of the enclosing loops.
  Traffic traffic_of(const std::vector<Segment>& segments, int64_t trip_count, int64_t runs) {
    Traffic traffic{trip_count};
    for (const Segment& segment : segments) {
      if (const auto* fusion = std::get_if<Fusion>(&segment.content)) {
        if (fusion->parts == 1) add_traffic(*fusion, runs, traffic);
        if (fusion->parts == 1) continue;
        for (const Fusion& half : split_across_grid(*fusion)) add_traffic(half, runs, traffic);
        for (const StorageType& array : partials_of(*fusion))
          traffic.fixed += 2 * array.elements * size_of(array.dtype);
        continue;
      }
      const auto& [node, blocks] = std::get<HostSegment>(segment.content);
      const int64_t inner = node->op == Op::For ? node->args[0].integer() : 1;
      std::vector<Traffic> arms;
      for (const std::vector<Segment>& block : blocks)
        arms.push_back(traffic_of(block, inner, checked_mul(runs, inner)));
      if (!arms.empty()) traffic.nested.push_back(std::move(arms));
    }
    return traffic;
  }

  void add_traffic(const Fusion& kernel, int64_t runs, Traffic& traffic) {
    const auto add = [&](StorageId storage, const std::vector<Touch>& touches, int64_t times, bool is_literal) {
      const int64_t bytes = times * distinct_bytes(touches, storages_.storages[storage].type, kernel.domain);
      const auto buffer = buffers_.find(storage);
      if (is_literal || buffer == buffers_.end()) {
        traffic.fixed += bytes;
        return;
      }
      traffic.by_buffer[buffer->second] += bytes;
      int64_t& saving = problem_.buffers[buffer->second].saving;
      saving = checked_add(saving, checked_mul(bytes, runs));
    };
    std::map<std::pair<StorageId, bool>, std::vector<Touch>> reads;
    for (const Fusion::Read& read : kernel.reads) {
      if (!read.is_partial) reads[{read.storage, read.is_literal}].push_back({read.index, read.dtype, read.lookups});
    }
    for (const auto& [source, touches] : reads) add(source.first, touches, 1, source.second);
    const bool adds = std::ranges::any_of(kernel.writes, &Fusion::Write::adds);
    for (const Fusion::Write& write : kernel.writes) {
      if (!write.is_partial)
        add(write.storage, {{write.index, kernel.terms[write.value].dtype, write.lookups}}, adds ? 2 : 1, false);
    }
  }

  struct Users {
    std::optional<size_t> writer;
    std::vector<size_t> since;
  };

  const Function& graph_;
  const std::vector<Segment>& segments_;
  const AliasDb& storages_;
  const Context& context_;
  Timeline timeline_;
  TierProblem problem_;
  std::vector<StorageId> residents_;
  std::map<StorageId, size_t> buffers_;
  std::map<const Fusion*, size_t> ticks_;
  std::map<const Node*, size_t> statements_;  ///< This has the tick of each statement that runs in a kernel.
  std::map<StorageId, Users> users_;
  std::set<size_t> joins_previous_;  ///< These ticks are in the same stretch as the one before.
};

}  // namespace

DescribedProblem describe_problem(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                                  const Context& context) {
  return Describer(graph, segments, storages, context).run();
}

}  // namespace fuseproof
