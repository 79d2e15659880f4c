#include "compiler/memory/lifetimes.h"

#include <algorithm>

#include "compiler/faults/faults.h"

namespace fuseproof {
namespace {

class LifetimeFinder {
 public:
  explicit LifetimeFinder(const AliasDb& storages) : storages_(storages) {
    timeline_.lifetimes.resize(storages.storages.size());
    timeline_.uses.resize(storages.storages.size());
  }

  Timeline run(const std::vector<Segment>& segments, const Block& body) && {
    walk(segments);
    const size_t exit = tick(nullptr);
    for (const Node& node : body.nodes) {
      if (node.op == Op::Either) touch(storages_.locations[node.self()].storage, exit);
    }
    return std::move(timeline_);
  }

 private:
  size_t tick(const Fusion* kernel) {
    timeline_.kernels.push_back(kernel);
    return timeline_.kernels.size() - 1;
  }

  void touch(StorageId storage, size_t now) {
    if (storages_.storages[storage].is_input) return;
    std::optional<Lifetime>& lifetime = timeline_.lifetimes[storage];
    if (!lifetime) lifetime = {now, now};
    if (planted(Fault::EarlyFree) && lifetime->last > lifetime->first) return;
    lifetime->last = now;
    std::vector<size_t>& uses = timeline_.uses[storage];
    if (!uses.empty() && uses.back() == now) return;
    uses.push_back(now);
    touched_.push_back(storage);
  }

  void walk(const std::vector<Segment>& segments) {
    for (const Segment& segment : segments) {
      if (const auto* fusion = std::get_if<Fusion>(&segment.content)) {
        visit(*fusion, segment.statements);
      } else {
        visit(std::get<HostSegment>(segment.content));
      }
    }
  }

  void visit(const Fusion& fusion, const std::vector<const Node*>& statements) {
    const size_t now = tick(&fusion);
    for (const Fusion::Read& read : fusion.reads) {
      const auto names_it = [&](const Node* node) {
        return std::ranges::count(node->operands(), storages_.storages[read.storage].root) > 0;
      };
      if (planted(Fault::IgnoredViews) && std::ranges::none_of(statements, names_it)) continue;
      if (!read.is_literal) touch(read.storage, now);
    }
    for (const Fusion::Write& write : fusion.writes) touch(write.storage, now);
  }

  void visit(const HostSegment& control) {
    const Node& node = *control.node;
    const size_t start = tick(nullptr);
    const size_t touched_before = touched_.size();
    touch(storages_.locations[node.op == Op::For ? node.blocks[0].params[0] : node.self()].storage, start);
    for (const std::vector<Segment>& block : control.blocks) walk(block);
    if (node.op != Op::For || planted(Fault::ReuseInLoop)) return;
    // A storage from before the loop that the body uses is used again by the next iteration.
    const size_t end = tick(nullptr);
    for (size_t i = touched_.size(); i-- > touched_before;) {
      const StorageId storage = touched_[i];
      const std::optional<Lifetime>& lifetime = timeline_.lifetimes[storage];
      if (lifetime && lifetime->first < start && lifetime->last > start) touch(storage, end);
    }
  }

  const AliasDb& storages_;
  Timeline timeline_;
  std::vector<StorageId> touched_;  ///< This logs each use so far.
};

}  // namespace

Timeline find_lifetimes(const Block& body, const std::vector<Segment>& segments, const AliasDb& storages) {
  return LifetimeFinder(storages).run(segments, body);
}

}  // namespace fuseproof
