#include "compiler/passes/restore_mutation.h"

#include <algorithm>

#include "compiler/faults/wrong_aliasing.h"
#include "compiler/passes/clone_elision.h"

namespace fuseproof {
namespace {

std::string objection_to_restoring(const Node& clone, const AliasDb& aliases) {
  const Storage& source = aliases.of(clone.self());
  const size_t position = aliases.positions.at(&clone);
  if (faults::builds_result_in_input(clone, aliases)) return "";
  if (source.is_input) return "its source is an input";
  if (!aliases.is_whole(clone.self()) && !faults::passes_for_dense(clone, aliases))
    return "its source is not all of a storage, in order";
  if (source.escapes || source.is_captured)
    return "its source is returned, or goes to a branch, loop or custom operator";
  if (source.last_use > position && !faults::ignores_later_users(clone, aliases)) {
    return aliases.horizon(source.born_at, position) > position ? "a later iteration of the loop needs its source"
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
