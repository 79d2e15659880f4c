// Every statement starts as a group of its own, which runs at the statement's place in its block. Going backwards,
// each group sinks into the group of its earliest user, if `fuse_group` accepts the union:
//
//   1 %s = sum(%x)                 3 has no user. Nor has 2.
//   2 %h = to(%s, f16)             1 sinks into 2, storing %s for 3.
//   3 %n = neg(%s)                 {1, 2} sinks into 3: one kernel, two outputs.
//
// Every other user runs later than the earliest, so sinking cannot make a cycle. A group sinks past a statement only
// if neither writes bytes that the other touches.
//
// Then each group may sink into one of the next few that does not use it, where that saves a load or a launch.

#include "compiler/fusion/segmenter.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "compiler/faults/faults.h"
#include "compiler/fusion/fuse_group.h"
#include "compiler/fusion/scheduler.h"
#include "compiler/fusion/tiles.h"

namespace fuseproof {
namespace {

/// Each merge walks the whole group again, so this keeps segmenting linear in the program.
constexpr size_t kMaxGroupSize = 48;
/// How many later groups are tried as siblings of one.
constexpr size_t kSiblingWindow = 3;

/// Two updates of one shape, such as those of a key and a value cache, cost little more than their launches, so it pays
/// to merge them.
bool are_like_updates(const Fusion& a, const Fusion& b) {
  return a.writes[0].node->in_place && b.writes[0].node->in_place && a.reductions.empty() && b.reductions.empty() &&
         a.domain == b.domain && a.writes[0].index.strides() == b.writes[0].index.strides();
}

bool may_be_siblings(const Fusion& a, const Fusion& b) {
  const auto is_read_by_b = [&](const Fusion::Read& read) {
    return !read.index.is_constant() && std::ranges::count(b.reads, read.storage, &Fusion::Read::storage) > 0;
  };
  return element_count(a.domain) == element_count(b.domain) &&
         (are_like_updates(a, b) || std::ranges::any_of(a.reads, is_read_by_b));
}

bool is_better_together(const Fusion& a, const Fusion& b, const Fusion& both) {
  // Writes along the row would cost a matmul its tiles.
  const bool loses_tiles = find_matmul_tiles(a, {}) || find_matmul_tiles(b, {});
  return !loses_tiles && (are_like_updates(a, b) || both.reads.size() < a.reads.size() + b.reads.size());
}

class BlockSegmenter {
 public:
  BlockSegmenter(const Block& block, const TypedGraph& graph, const AliasDb& storages, Context& context)
      : nodes_(block.nodes), graph_(graph), storages_(storages), context_(context), slots_(nodes_.size()) {
    for (const auto& [value, tier] : context.pins) pinned_.insert(storages.of(value).root);
  }

  std::vector<Segment> run() {
    find_users();
    for (size_t at = nodes_.size(); at-- > 0;) {
      if (!needs_kernel(nodes_[at])) continue;
      slots_[at].members = {at};
      for (size_t group = at; context_.options.runs(Pass::Fuse) && sink(group);) group = slots_[at].group;
    }
    for (size_t at = 0; context_.options.runs(Pass::Fuse) && at < nodes_.size(); ++at) sink_into_sibling(at);

    std::vector<Segment> segments;
    for (size_t at = 0; at < nodes_.size(); ++at) {
      const Node& node = nodes_[at];
      if (!node.blocks.empty() || node.op == Op::Print) segments.push_back({on_host(node), {&node}});
      if (slots_[at].members.empty()) continue;
      std::optional<Fusion>& fusion = fusion_at(at);
      if (!fusion) internal_error("the statement on line {} could not be lowered", node.loc.line);
      fusion->parts = choose_parts(*fusion, context_.options);
      segments.push_back({std::move(*fusion), {}});
      for (size_t member : slots_[at].members) segments.back().statements.push_back(&nodes_[member]);
    }
    return segments;
  }

 private:
  /// What is known about the statement at one place of the block.
  struct Slot {
    std::set<size_t> users;  ///< These places use its result's storage. A nested use counts for its `if` or `for`.
    Effects effects;
    size_t group = 0;              ///< It runs at this place.
    std::set<size_t> members;      ///< These statements run at this place.
    std::optional<Fusion> fusion;  ///< This is the fusion of the members, once it has been made.
  };

  bool must_reach_memory(const Storage& storage) const {
    return storage.escapes || storage.is_written() || storage.is_read_by_host || pinned_.contains(storage.root);
  }

  /// The users of a pinned value read it from its tier.
  bool is_pinned_for(size_t member, size_t group) const {
    const Node& node = nodes_[member];
    return !node.in_place && pinned_.contains(node.results[0]) &&
           std::ranges::any_of(slots_[member].users, [&](size_t user) { return slots_[user].group == group; });
  }

  bool needs_kernel(const Node& node) const {
    if (node.in_place) return element_count(graph_.types[node.self()].shape) > 0;
    if (node.results.empty() || node.info().family == Family::Internal) return false;
    const Storage& result = storages_.of(node.results[0]);
    return result.producer == &node && result.elements() > 0 &&
           (!is_always_inlined(result) || must_reach_memory(result));
  }

  void find_users() {
    std::map<const Node*, size_t> places;
    for (size_t at = 0; at < nodes_.size(); ++at) {
      const auto note_uses = [&](const Node& user) {
        for (ValueId operand : user.operands()) {
          if (!storages_.is_exact[operand]) continue;
          const Storage& storage = storages_.of(operand);
          const auto place = places.find(storage.producer);
          if (place != places.end() && !is_always_inlined(storage)) slots_[place->second].users.insert(at);
        }
      };
      if (!is_view(nodes_[at], graph_.types)) note_uses(nodes_[at]);
      for (const Block& inner : nodes_[at].blocks) for_each_node(inner, note_uses);
      places[&nodes_[at]] = at;
      slots_[at].group = at;
      slots_[at].effects = storages_.effects_of(nodes_[at]);
      for (const Region& region : slots_[at].effects.reads) readers_[region.storage].insert(at);
      for (const Region& region : slots_[at].effects.writes) writers_[region.storage].insert(at);
    }
  }

  std::optional<Fusion> fuse(const std::set<size_t>& members) const {
    Group group;
    std::set<StorageId> used_later;
    for (size_t at : std::views::reverse(members)) {
      const Node& node = nodes_[at];
      const std::set<size_t>& users = slots_[at].users;
      const StorageId storage = storages_.locations[node.in_place ? node.self() : node.results[0]].storage;
      // A kernel sees one version of each storage, and writes it once.
      const auto is_written = [&](const Node* other) {
        return other->in_place && storages_.locations[other->self()].storage == storage;
      };
      if (node.in_place ? used_later.contains(storage) : std::ranges::any_of(group.stored, is_written))
        return std::nullopt;
      for (ValueId operand : node.operands()) used_later.insert(storages_.locations[operand].storage);
      if (!node.in_place) group.computed.insert(storage);
      if (users.empty() || !std::ranges::includes(members, users) || must_reach_memory(storages_.storages[storage]))
        group.stored.push_back(&node);
    }
    return fuse_group(group, graph_, storages_, context_.options);
  }

  std::optional<Fusion>& fusion_at(size_t at) {
    if (!slots_[at].fusion) slots_[at].fusion = fuse(slots_[at].members);
    return slots_[at].fusion;
  }

  /// Finds a statement that runs after `from` and before `into`, and that `member` must not pass.
  std::optional<size_t> obstacle(size_t member, size_t from, size_t into) {
    const Effects& effects = slots_[member].effects;
    std::vector<const std::set<size_t>*> suspects;
    for (const Region& region : effects.reads) {
      if (!planted(Fault::DelayedRead)) suspects.push_back(&writers_[region.storage]);
    }
    for (const Region& region : effects.writes)
      suspects.insert(suspects.end(), {&readers_[region.storage], &writers_[region.storage]});
    for (const std::set<size_t>* places : suspects) {
      for (auto other = places->upper_bound(member); other != places->end() && *other < into; ++other) {
        const Slot& slot = slots_[*other];
        if (slot.group > from && slot.group < into && !can_swap(effects, slot.effects)) return *other;
      }
    }
    return std::nullopt;
  }

  size_t earliest_user(size_t group) const {
    size_t earliest = nodes_.size();
    for (size_t member : slots_[group].members) {
      for (size_t user : slots_[member].users) {
        if (slots_[user].group != group) earliest = std::min(earliest, slots_[user].group);
      }
    }
    return earliest;
  }

  /// Builds the kernel that the two groups would make at the place of the later one.
  std::optional<Fusion> united(size_t from, size_t into) {
    for (size_t member : slots_[from].members) {
      // The body of a custom operator stays where it was called.
      const SourceLoc call = nodes_[member].inlined_at;
      if ((call.line != 0 && call != nodes_[into].inlined_at) || is_pinned_for(member, into)) return std::nullopt;
      if (const std::optional<size_t> other = obstacle(member, from, into)) {
        context_.refused(Pass::Fuse, nodes_[member].loc.line,
                         "{} cannot join line {}: it would pass line {}, which touches the same bytes",
                         nodes_[member].name(), nodes_[into].loc.line, nodes_[*other].loc.line);
        return std::nullopt;
      }
    }
    std::set<size_t> members = slots_[into].members;
    members.insert(slots_[from].members.begin(), slots_[from].members.end());
    std::optional<Fusion> fusion = members.size() > kMaxGroupSize ? std::nullopt : fuse(members);
    if (!fusion || !is_persistent(*fusion)) return fusion;
    if (!context_.options.runs(Pass::Persist)) return std::nullopt;
    if (schedule(*fusion, context_.options)) return fusion;
    context_.refused(Pass::Persist, nodes_[from].loc.line,
                     "{} cannot join line {}: rows of {} do not fit in on-chip memory", nodes_[from].name(),
                     nodes_[into].loc.line, fusion->row_length());
    return std::nullopt;
  }

  void join(size_t from, size_t into, Fusion fusion) {
    context_.made(is_persistent(fusion) ? Pass::Persist : Pass::Fuse, nodes_[from].loc.line, "{} joins line {}",
                  nodes_[from].name(), nodes_[into].loc.line);
    for (size_t member : slots_[from].members) slots_[member].group = into;
    slots_[into].members.merge(slots_[from].members);
    slots_[into].fusion = std::move(fusion);
    slots_[from].fusion.reset();
  }

  bool sink(size_t from) {
    const size_t into = earliest_user(from);
    if (into == nodes_.size() || slots_[into].members.empty()) return false;
    std::optional<Fusion> fusion = united(from, into);
    if (fusion) join(from, into, std::move(*fusion));
    return fusion.has_value();
  }

  void sink_into_sibling(size_t from) {
    // Those that use a creator's result compute it for themselves, but in the text it must stay ahead of them.
    const auto is_inlined = [&](size_t at) {
      return !nodes_[at].in_place && is_always_inlined(storages_.of(nodes_[at].results[0]));
    };
    if (slots_[from].members.empty() || std::ranges::any_of(slots_[from].members, is_inlined)) return;
    const size_t end = earliest_user(from);
    for (size_t into = from + 1, tried = 0; into < end && tried < kSiblingWindow; ++into) {
      if (slots_[into].members.empty()) continue;
      ++tried;
      const std::optional<Fusion>& a = fusion_at(from);
      const std::optional<Fusion>& b = fusion_at(into);
      if (!a || !b || !may_be_siblings(*a, *b)) continue;
      std::optional<Fusion> both = united(from, into);
      if (!both || !is_better_together(*a, *b, *both)) continue;
      join(from, into, std::move(*both));
      return;
    }
  }

  HostSegment on_host(const Node& node) const {
    HostSegment segment{&node, {}};
    for (const Block& block : node.blocks)
      segment.blocks.push_back(BlockSegmenter(block, graph_, storages_, context_).run());
    return segment;
  }

  const std::vector<Node>& nodes_;
  const TypedGraph& graph_;
  const AliasDb& storages_;
  Context& context_;
  std::vector<Slot> slots_;
  std::set<ValueId> pinned_;  ///< Each pinned storage is named here by its first value.
  std::map<StorageId, std::set<size_t>> readers_;
  std::map<StorageId, std::set<size_t>> writers_;
};

}  // namespace

std::vector<Segment> segment_graph(const TypedGraph& graph, const AliasDb& storages, Context& context) {
  return BlockSegmenter(graph.function.body, graph, storages, context).run();
}

}  // namespace fuseproof
