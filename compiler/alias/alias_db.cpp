#include "compiler/alias/alias_db.h"

#include <algorithm>

#include "compiler/alias/points_to.h"
#include "compiler/faults/faults.h"
#include "compiler/ir/custom_op.h"
#include "compiler/types/indexing.h"
#include "compiler/types/views.h"

namespace fuseproof {
namespace {

bool any_overlap(const std::vector<Region>& some, const std::vector<Region>& others) {
  return std::ranges::find_first_of(some, others, may_overlap) != some.end();
}

void number_statements(const Block& block, AliasDb& db, std::optional<size_t> outer_loop = {}) {
  for (const Node& node : block.nodes) {
    const size_t position = db.positions.size() + 1;  // The inputs are born at 0.
    const size_t loop = db.loops.size();
    db.positions[&node] = position;
    if (node.op == Op::For) db.loops.push_back({position, position, outer_loop});
    for (const Block& inner : node.blocks) number_statements(inner, db, node.op == Op::For ? loop : outer_loop);
    if (node.op == Op::For) db.loops[loop].last = db.positions.size();
  }
}

/// Notes on each storage what the statements do with it.
class UseRecorder {
 public:
  UseRecorder(const TypedGraph& graph, AliasDb& aliases) : graph_(graph), db_(aliases) {}

  void run() {
    for_each_node(graph_.function.body, [&](const Node& node) { statement(node); });
    for (ValueId result : graph_.function.body.results) set(result, &Storage::escapes);
  }

 private:
  void set(ValueId value, bool Storage::* flag) {
    for (const Region& region : db_.regions[value]) db_.storages[region.storage].*flag = true;
  }

  void statement(const Node& node) {
    const size_t position = db_.positions.at(&node);
    for (ValueId operand : node.operands()) {
      for (const Region& region : db_.regions[operand]) {
        Storage& storage = db_.storages[region.storage];

        storage.last_use = std::max(storage.last_use, db_.horizon(storage.born_at, position));
      }
      if (node.callee || node.op == Op::For) set(operand, &Storage::is_captured);
    }
    for (const Block& block : node.blocks) {
      for (ValueId result : block.results) set(result, &Storage::is_captured);
    }
    if (node.op == Op::If || node.op == Op::Print || node.op == Op::Either) set(node.self(), &Storage::is_read_by_host);
    if (is_gather(node)) set(node.self(), &Storage::is_read_as_bytes);
    if (is_view(node, graph_.types)) view(node);
    if (!node.in_place && !node.callee) return;
    for (const Region& region : db_.effects_of(node).writes)
      db_.storages[region.storage].writes.push_back({position, node.loc.line, region});
  }

  void view(const Node& node) {
    const bool changes_dtype = node.op == Op::View && !node.arg("dtype").is_none();
    if (changes_dtype) set(node.self(), &Storage::is_read_as_bytes);
    if (changes_dtype || node.op == Op::AsStrided) set(node.self(), &Storage::is_addressed);
    if (node.op != Op::AsStrided) set(node.self(), &Storage::has_views);
  }

  const TypedGraph& graph_;
  AliasDb& db_;
};

void add_call_effects(const Node& call, const AliasDb& db, Effects& effects) {
  const CustomOp& op = *call.callee;
  const std::vector<ValueId> operands = call.operands();
  effects.has_side_effects = effects.has_side_effects || op.kind == AliasKind::Conservative;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_written = op.kind == AliasKind::Schema ? op.operands[i].is_written : op.kind != AliasKind::Pure;
    // With as_strided, a body can reach all of an argument's storage.
    for (const Region& region : db.regions[operands[i]]) {
      effects.reads.push_back({region.storage});
      if (is_written && !planted(Fault::HiddenWrite)) effects.writes.push_back({region.storage});
    }
  }
}

void add_effects(const Node& node, const AliasDb& db, Effects& effects) {
  for (const Block& block : node.blocks) {
    for (const Node& inner : block.nodes) add_effects(inner, db, effects);
  }
  if (node.callee) add_call_effects(node, db, effects);
  if (node.callee || node.op == Op::For || is_view(node, *db.types)) return;
  effects.has_side_effects = effects.has_side_effects || node.op == Op::Print;
  std::vector<ValueId> read = node.operands();
  if (node.in_place) std::ranges::copy(db.regions[node.self()], std::back_inserter(effects.writes));
  if (node.info().family == Family::Write) read.erase(read.begin());
  for (ValueId value : read) std::ranges::copy(db.regions[value], std::back_inserter(effects.reads));
}

}  // namespace

bool AliasDb::may_share_storage(ValueId a, ValueId b) const {
  return std::ranges::find_first_of(regions[a], regions[b], {}, &Region::storage, &Region::storage) != regions[a].end();
}

bool AliasDb::may_alias(ValueId a, ValueId b) const { return any_overlap(regions[a], regions[b]); }

bool AliasDb::is_whole(ValueId value) const {
  const TensorType& type = (*types)[value];
  return is_exact[value] && locations[value].offset == 0 && type.dtype == of(value).type.dtype &&
         element_count(type.shape) == of(value).elements() && is_contiguous(type.shape, type.strides);
}

Effects AliasDb::effects_of(const Node& node) const {
  Effects effects;
  add_effects(node, *this, effects);
  return effects;
}

size_t AliasDb::horizon(size_t from, size_t use) const {
  // Any loop that encloses the use is the last one that starts before the use, or encloses that one.
  size_t horizon = use;
  const auto started = static_cast<size_t>(std::ranges::lower_bound(loops, use, {}, &Span::first) - loops.begin());
  for (auto at = started > 0 ? std::optional(started - 1) : std::nullopt; at && loops[*at].first > from;
       at = loops[*at].outer) {
    if (use <= loops[*at].last) horizon = loops[*at].last + 1;
  }
  return horizon;
}

const Storage::Write* AliasDb::write_between(const Region& region, size_t from, size_t to) const {
  const std::vector<Storage::Write>& writes = storages[region.storage].writes;
  for (auto write = std::ranges::upper_bound(writes, from, {}, &Storage::Write::position);
       write != writes.end() && write->position <= to; ++write) {
    if (may_overlap(write->region, region)) return &*write;
  }
  return nullptr;
}

AliasDb analyse_aliases(const TypedGraph& graph) {
  const Planting none(Fault::None);
  return analyse_aliases_for_rewrites(graph);
}

AliasDb analyse_aliases_for_rewrites(const TypedGraph& graph) {
  AliasDb db;
  db.types = &graph.types;
  db.regions.resize(graph.function.values.size());
  db.is_exact.resize(graph.function.values.size());
  db.locations.resize(graph.function.values.size());
  number_statements(graph.function.body, db);
  find_regions(graph, db);
  UseRecorder(graph, db).run();
  return db;
}

bool can_swap(const Effects& a, const Effects& b) {
  return !(a.has_side_effects && b.has_side_effects) && !any_overlap(a.writes, b.reads) &&
         !any_overlap(a.reads, b.writes) && !any_overlap(a.writes, b.writes);
}

std::vector<int64_t> view_offsets(const Node& node, const TensorType& self, int64_t offset) {
  if (const Argument& absolute = node.arg("storage_offset"); !absolute.is_none()) return {absolute.integer()};
  std::vector<int64_t> offsets;
  for (const View& view : views_of(node, self)) {
    const int64_t bytes = offset * size_of(self.dtype);
    if (bytes % size_of(view.type.dtype) != 0)
      bad_input(node.loc, "view: the storage offset is not a whole number of {} elements", name_of(view.type.dtype));
    offsets.push_back((bytes / size_of(view.type.dtype)) + view.offset);
  }
  return offsets;
}

}  // namespace fuseproof
