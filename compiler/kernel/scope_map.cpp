#include "compiler/kernel/scope_map.h"

#include <algorithm>

namespace fuseproof {
namespace {

void collect(const kernel::Kernel& kernel, const kernel::Body& body, Line line, std::vector<Scope>& scopes,
             std::vector<OnChipAccess>& accesses) {
  for (const kernel::Statement& statement : body) {
    const Interval lines{line, line + height_of(statement) - 1};
    line = lines.last + 1;
    if (const auto* s = std::get_if<kernel::Transfer>(&statement.content); s != nullptr && is_on_chip(s->buffer.kind)) {
      Shape extents = kernel.extents();
      const Affine lane = Affine::of(static_cast<VarId>(extents.size()), s->lanes.size() > 1 ? s->lane_stride : 0);
      extents.push_back(std::ssize(s->lanes));
      accesses.push_back({s->buffer, s->is_store, s->index + lane, extents, lines.first, scopes});
    }
    // No on-chip memory is touched under a lookup.
    if (const auto* loop = std::get_if<kernel::For>(&statement.content)) {
      scopes.push_back({lines, loop->var});
    } else if (const auto* split = std::get_if<kernel::Split>(&statement.content)) {
      scopes.push_back({lines, std::nullopt, split->flat, kernel.count(split->coordinates)});
    } else {
      continue;
    }
    collect(kernel, *body_of(statement), lines.first + 1, scopes, accesses);
    scopes.pop_back();
  }
}

/// Returns the lines of the outermost loop around the access that is not around its buffer's declaration. If there is
/// none, it returns the access's own line.
Interval reach_of(const OnChipAccess& access, size_t depth) {
  for (const Scope& scope : access.scopes) {
    if (scope.loop && depth-- == 0) return scope.lines;
  }
  return {access.line, access.line};
}

}  // namespace

size_t height_of(const kernel::Statement& statement) {
  const kernel::Body* body = body_of(statement);
  if (body == nullptr) return 1;
  size_t height = 2;
  for (const kernel::Statement& inner : *body) height += height_of(inner);
  return height;
}

ScopeMap::ScopeMap(const KernelDraft& draft) {
  std::vector<Scope> scopes;
  collect(draft.kernel, draft.kernel.body, 1, scopes, accesses_);
  for (const OnChipAccess& access : accesses_) {
    const Interval reach = reach_of(access, draft.roles.at(access.buffer).depth);
    Liveness& liveness =
        buffers_.try_emplace(access.buffer, Liveness{{}, {access.line, access.line}, reach}).first->second;
    liveness.accesses.push_back(&access);
    liveness.inner.last = access.line;
    liveness.outer.last = std::max(liveness.outer.last, reach.last);
  }
}

std::vector<Scope> common_scopes(const OnChipAccess& a, const OnChipAccess& b) {
  return {a.scopes.begin(), std::ranges::mismatch(a.scopes, b.scopes, {}, &Scope::lines, &Scope::lines).in1};
}

}  // namespace fuseproof
