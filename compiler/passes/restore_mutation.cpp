#include "compiler/passes/restore_mutation.h"

#include <algorithm>

#include "compiler/passes/clone_elision.h"

namespace fuseproof {
namespace {

std::string objection_to_restoring(const Node& clone, const AliasDb& aliases) {
  const Storage& source = aliases.of(clone.self());
  const Storage& copy = aliases.of(clone.results[0]);
  const size_t position = aliases.positions.at(&clone);
  const bool is_whole = aliases.is_whole(clone.self());
  if (aliases.fault == Fault::ResultInInput && source.is_input && is_whole && source.is_written() &&
      source.writes.back().position > position) {
    return "";
  }
  if (source.is_input) return "its source is an input";
  const bool passes_for_dense = aliases.fault == Fault::ExpandedWrite && copy.is_written() && !copy.has_views &&
                                !copy.is_addressed && !copy.is_captured && source.elements() < copy.elements();
  if (!is_whole && !passes_for_dense) return "its source is not all of a storage, in order";
  if (source.escapes || source.is_captured)
    return "its source is returned, or goes to a branch, loop or custom operator";
  const bool ignores_users = aliases.fault == Fault::OverwrittenOperand && copy.is_written();
  if (source.last_use > position && !ignores_users) {
    return aliases.horizon(source.born_at, position) > position ? "a later trip of the loop needs its source"
                                                                : "its source, or a view of it, is needed later";
  }
  return "";
}

}  // namespace

void restore_mutation(TypedGraph& graph, Context& context) {
  const auto is_concerned = [](const Storage& copy) {
    return copy.is_written() || copy.escapes || copy.is_captured || copy.is_addressed;
  };
  elide_clones(graph, context, Pass::RestoreMutation, is_concerned, objection_to_restoring);
}

}  // namespace fuseproof
