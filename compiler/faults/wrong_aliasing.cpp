#include "compiler/faults/wrong_aliasing.h"

#include <algorithm>

namespace fuseproof::faults {

bool mistakes_for_a_copy(const Node& node, const TypeTable& types) {
  return planted(Fault::MissedAlias) && is_contiguous(types[node.self()].shape, types[node.self()].strides) &&
         (node.op == Op::Reshape || node.op == Op::Contiguous || node.op == Op::To || node.op == Op::Detach);
}

Storage as_seen_by_copy_removal(const Node& clone, const AliasDb& aliases) {
  Storage copy = aliases.of(clone.results[0]);
  const Storage& source = aliases.of(clone.self());
  if (planted(Fault::ReturnedInput) && source.is_input) copy.escapes = false;
  if (planted(Fault::ChangedLayout) && !copy.has_views && source.bytes() == copy.bytes()) copy.is_addressed = false;
  return copy;
}

bool overlooks(const Storage::Write& write, const Storage& copy) {
  return planted(Fault::StaleClone) || (planted(Fault::OverlappingSource) && write.position == copy.last_use);
}

bool builds_result_in_input(const Node& clone, const AliasDb& aliases) {
  const Storage& source = aliases.of(clone.self());
  return planted(Fault::ResultInInput) && source.is_input && aliases.is_whole(clone.self()) && source.is_written() &&
         source.writes.back().position > aliases.positions.at(&clone);
}

bool passes_for_dense(const Node& clone, const AliasDb& aliases) {
  const Storage& copy = aliases.of(clone.results[0]);
  return planted(Fault::ExpandedWrite) && copy.is_written() && !copy.has_views && !copy.is_addressed &&
         !copy.is_captured && aliases.of(clone.self()).elements() < copy.elements();
}

bool ignores_later_users(const Node& clone, const AliasDb& aliases) {
  return planted(Fault::OverwrittenOperand) && aliases.of(clone.results[0]).is_written();
}

void drop_first_write(Block& body) {
  const auto write =
      std::ranges::find_if(body.nodes, [](const Node& node) { return node.in_place && node.results.empty(); });
  if (write != body.nodes.end()) body.nodes.erase(write);
}

}  // namespace fuseproof::faults
