#include "compiler/memory/placement.h"

#include <algorithm>

#include "compiler/faults/faults.h"
#include "compiler/faults/wrong_kernels.h"
#include "compiler/fusion/grid_split.h"
#include "compiler/memory/arena.h"
#include "compiler/memory/lifetimes.h"

namespace fuseproof {
namespace {

constexpr int64_t kPackingWork = 2'000'000;

class Placer {
 public:
  Placer(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages, const L1Offsets& in_l1,
         Context& context)
      : graph_(graph),
        storages_(storages.storages),
        in_l1_(in_l1),
        context_(context),
        options_(context.options),
        timeline_(find_lifetimes(graph.body, segments, storages)),

        donated_to_(storages_.size()) {}

  Placement run() {
    for (size_t now = 0; options_.runs(Pass::InPlace) && now < timeline_.kernels.size(); ++now) {
      if (timeline_.kernels[now] != nullptr) write_over_dying_operands(*timeline_.kernels[now], now);
    }
    Placement placement;
    placement.assignments.resize(storages_.size());
    place_boundary(placement);
    place_arena(placement);
    if (!in_l1_.empty()) place_l1(placement);
    // A recipient comes later in the graph than its donor, so going backwards finds its assignment first.
    for (size_t i = storages_.size(); i-- > 0;) {
      const auto storage = static_cast<StorageId>(i);
      if (const std::optional<StorageId>& recipient = donated_to_[storage])
        placement.assignments[storage] = placement.assignments[*recipient];
    }
    if (planted(Fault::SharedResults)) faults::share_between_siblings(timeline_, storages_, placement);
    return placement;
  }

 private:
  /// Says why an operand of the write's own size cannot be donated to it.
  std::string_view objection(StorageId operand, const Fusion& kernel, const Fusion::Write& write, size_t now) const {
    const Storage& from = storages_[operand];
    const std::optional<Lifetime>& lifetime = timeline_.lifetimes[operand];
    if (from.is_input) return "it is an input";
    if (in_l1_.contains(operand) || in_l1_.contains(write.storage)) return "one of them is in L1";
    const bool seems_to_fit = planted(Fault::SmallBuffer) && from.bytes() < storages_[write.storage].bytes();
    // The CUDA compiler may reorder a load and a store of different types, so equal sizes are not enough.
    if (from.type.dtype != storages_[write.storage].type.dtype && !seems_to_fit) return "the dtype changes";
    if (!lifetime || lifetime->last != now || from.escapes || operand > write.storage)
      return "it, or a view of it, is needed later";
    if (donated_to_[operand] || std::ranges::count(kernel.writes, operand, &Fusion::Write::storage) > 0)
      return "another write takes it";
    const bool is_read_elsewhere = std::ranges::any_of(kernel.reads, [&](const Fusion::Read& read) {
      return read.storage == operand &&
             (read.index != write.index || !read.lookups.empty() || read.dtype != from.type.dtype);
    });
    return is_read_elsewhere && !planted(Fault::InPlaceTransposed) ? "it is read in another order" : "";
  }

  bool can_give_way(const Fusion::Read& read, const Fusion& kernel, const Fusion::Write& write, size_t now) {
    if (read.is_literal || storages_[read.storage].elements() != storages_[write.storage].elements()) return false;
    const std::string_view why = objection(read.storage, kernel, write, now);
    const std::string result = graph_.name_of(storages_[write.storage].root);
    const std::string operand = graph_.name_of(storages_[read.storage].root);
    if (why.empty()) context_.made(Pass::InPlace, write.node->loc.line, "{} is written over {}", result, operand);
    if (!why.empty())
      context_.refused(Pass::InPlace, write.node->loc.line, "{} is not written over {}: {}", result, operand, why);
    return why.empty();
  }

  // In a reduction, several threads may read what one of them writes.
  void write_over_dying_operands(const Fusion& kernel, size_t now) {
    if (!kernel.reductions.empty()) return;
    for (const Fusion::Write& write : kernel.writes) {
      if (write.node->in_place) continue;
      const auto operand = std::ranges::find_if(
          kernel.reads, [&](const Fusion::Read& read) { return can_give_way(read, kernel, write, now); });
      if (operand == kernel.reads.end()) continue;
      donated_to_[operand->storage] = write.storage;

      std::optional<Lifetime>& inherited = timeline_.lifetimes[write.storage];
      if (const std::optional<Lifetime>& earlier = timeline_.lifetimes[operand->storage]; inherited && earlier)
        inherited->first = earlier->first;
    }
  }

  void place_boundary(Placement& placement) const {
    size_t inputs = 0;
    size_t outputs = 0;
    for (StorageId id : storages_.ids()) {
      const Storage& storage = storages_[id];
      if (!storage.is_input && !storage.escapes) continue;
      plan::Space space;
      space.name = storage.is_input ? "in" + std::to_string(inputs++) : "out" + std::to_string(outputs++);
      space.kind = storage.is_input ? plan::SpaceKind::Input : plan::SpaceKind::Output;
      space.bytes = storage.bytes();
      placement.assignments[id].space = placement.spaces.add(std::move(space));
    }
  }

  void place_l1(Placement& placement) const {
    const plan::SpaceId space = placement.spaces.add({.name = "l1", .data = {}, .tier = Tier::L1});
    for (const auto& [storage, offset] : in_l1_) {
      placement.assignments[storage] = {space, offset};
      placement.spaces[space].bytes = std::max(placement.spaces[space].bytes, offset + storages_[storage].bytes());
    }
  }

  Allocation allocation(int64_t bytes, size_t first, size_t last) const {
    return Allocation::whole(bytes, kArenaAlignment, options_.runs(Pass::Reuse) ? first : 0, last);
  }

  void place_arena(Placement& placement) const {
    std::vector<StorageId> residents;
    std::vector<Allocation> allocations;
    for (StorageId id : storages_.ids()) {
      const std::optional<Lifetime>& lifetime = timeline_.lifetimes[id];
      if (!lifetime || storages_[id].escapes || donated_to_[id] || in_l1_.contains(id)) continue;
      residents.push_back(id);
      const bool is_released_early = planted(Fault::EarlyRelease) && lifetime->last > lifetime->first;
      allocations.push_back(
          allocation(storages_[id].bytes(), lifetime->first, lifetime->last - (is_released_early ? 1 : 0)));
    }
    // The two kernels of a reduction share one tick.
    std::vector<const Fusion*> owners;
    for (size_t now = 0; now < timeline_.kernels.size(); ++now) {
      if (timeline_.kernels[now] == nullptr) continue;
      for (const StorageType& array : partials_of(*timeline_.kernels[now])) {
        owners.push_back(timeline_.kernels[now]);
        allocations.push_back(allocation(array.elements * size_of(array.dtype), now, now));
      }
    }
    const Packing packing = pack_arena(allocations, 0, {kPackingWork});
    placement.live_bytes = packing.peak;
    plan::Space arena;
    arena.name = "arena";
    arena.bytes = packing.bytes;
    const plan::SpaceId space = placement.spaces.add(std::move(arena));
    for (size_t i = 0; i < residents.size(); ++i) placement.assignments[residents[i]] = {space, packing.offsets[i]};
    for (size_t i = 0; i < owners.size(); ++i)
      placement.partials[owners[i]].push_back({space, packing.offsets[residents.size() + i]});
  }

  const Function& graph_;
  const IdVector<StorageId, Storage>& storages_;
  const L1Offsets& in_l1_;
  Context& context_;
  const Options& options_;
  Timeline timeline_;
  IdVector<StorageId, std::optional<StorageId>> donated_to_;  ///< Each donor has the storage that is written over it.
};

}  // namespace

Placement place_storages(const Function& graph, const std::vector<Segment>& segments, const AliasDb& storages,
                         const L1Offsets& in_l1, Context& context) {
  return Placer(graph, segments, storages, in_l1, context).run();
}

}  // namespace fuseproof
