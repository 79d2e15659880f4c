// Coverage is the claim that each element of one footprint lies in one of several others. It needs a quantifier, on
// which Z3's time grows with the tensor, so the usual patterns are recognised first. A pattern can only prove coverage
// or restate the question exactly; a witness always comes from the solver.

#include "oracle/checker/coverage.h"

#include <algorithm>
#include <bit>
#include <set>

namespace fuseproof::checker {
namespace {

/// Drops the guards if that adds no element, and otherwise returns the footprint unchanged. It adds none when each
/// `flat` reaches every position using variables that nothing else depends on, because any choice of coordinates can
/// then be made to satisfy every guard.
Footprint unguarded(Footprint footprint) {
  const std::vector<VarId> addressing = footprint.address.variables();
  std::set<VarId> taken(addressing.begin(), addressing.end());
  for (const Guard& guard : footprint.guards) {
    for (VarId var : guard.position.variables()) taken.insert(var);
  }
  for (const Guard& guard : footprint.guards) {
    if (!spans(strided_set_of(guard.flat, footprint.extents), 1, guard.position.lowest(footprint.extents),
               guard.position.highest(footprint.extents)))
      return footprint;
    for (VarId var : guard.flat.variables()) {
      if (!taken.insert(var).second) return footprint;
    }
  }
  footprint.guards.clear();
  return footprint;
}

/// Returns the union of a vectorised loop and its scalar tail, if the tail continues one run of the loop.
std::optional<Footprint> with_tail(const Footprint& main, const Footprint& tail) {
  if (main.is_empty() || tail.is_empty() || !unguarded(main).guards.empty() || !unguarded(tail).guards.empty())
    return std::nullopt;
  const StridedSet have = strided_set_of(main.address, main.extents);
  const StridedSet more = strided_set_of(tail.address, tail.extents);
  for (size_t i = 0; i < have.runs.size(); ++i) {
    for (int64_t count = 1; count < kernel::kMaxVectorBytes; ++count) {
      StridedSet next = have;
      next.first += have.runs[i].stride * have.runs[i].count;
      next.runs[i].count = count;
      const Footprint wanted = as_footprint(next, main.bytes);
      if (next.first != more.first || strided_set_of(wanted.address, wanted.extents) != more) continue;
      StridedSet both = have;
      both.runs[i].count += count;
      return as_footprint(both, main.bytes);
    }
  }
  return std::nullopt;
}

/// A kernel that looks up each lane separately has a site for each. If the sites are one pattern at evenly spaced
/// offsets, this returns their union as one footprint.
std::optional<Footprint> lanes_together(const std::vector<Footprint>& sites) {
  std::set<int64_t> firsts;
  std::vector<Run> runs;
  for (const Footprint& site : sites) {
    const StridedSet strided = strided_set_of(site.address, site.extents);
    if (site.is_empty() || !unguarded(site).guards.empty() || (!firsts.empty() && strided.runs != runs))
      return std::nullopt;
    runs = strided.runs;
    firsts.insert(strided.first);
  }
  if (firsts.size() < 2) return std::nullopt;
  const int64_t step = *std::next(firsts.begin()) - *firsts.begin();
  if (std::ranges::adjacent_find(firsts, [&](int64_t a, int64_t b) { return b - a != step; }) != firsts.end())
    return std::nullopt;
  runs.push_back({step, std::ssize(firsts)});
  return as_footprint({*firsts.begin(), runs}, sites[0].bytes);
}

/// Whether the target can be cut along one axis into slabs, each of which a source plainly covers.
bool is_covered_in_slabs(const Footprint& target, const std::vector<Footprint>& sources) {
  const auto is_covered_along = [&](VarId axis) {
    Footprint slab{target.extents, {}, target.address, target.bytes};
    int64_t left = target.extents[index_of(axis)];
    for (size_t slabs = 0; slabs < sources.size() && left > 0; ++slabs) {
      const auto is_covered = [&](int64_t length) {
        slab.extents[index_of(axis)] = length;
        return std::ranges::any_of(
            sources, [&](const Footprint& source) { return !source.is_empty() && plainly_covers(source, slab); });
      };
      int64_t longest = 0;
      for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(left))); step > 0; step /= 2) {
        if (longest + step <= left && is_covered(longest + step)) longest += step;
      }
      if (longest == 0) return false;
      slab.address += Affine(longest * target.address.stride(axis));
      left -= longest;
    }
    return left == 0;
  };
  return std::ranges::any_of(target.address.variables(), is_covered_along);
}

}  // namespace

bool plainly_covers(const Footprint& source, const Footprint& target) {
  if (!unguarded(source).guards.empty()) return false;
  const StridedSet have = strided_set_of(source.address, source.extents);
  // Ignoring the target's guards can only add elements to it.
  const StridedSet wanted = strided_set_of(target.address, target.extents);
  return have == wanted || lies_within(wanted, have) ||
         spans(have, source.bytes, target.address.lowest(target.extents), target.address.highest(target.extents));
}

std::optional<int64_t> find_uncovered(Proof& proof, const Footprint& target, const std::vector<Footprint>& sources,
                                      std::string_view where) {
  const auto covers = [&](const Footprint& source) { return !source.is_empty() && plainly_covers(source, target); };
  if (target.is_empty() || (proof.allows_shortcuts() && std::ranges::any_of(sources, covers))) return std::nullopt;
  if (const std::optional<Footprint> all = lanes_together(sources)) return find_uncovered(proof, target, {*all}, where);
  if (const auto all = sources.size() == 2 ? with_tail(sources[0], sources[1]) : std::nullopt)
    return find_uncovered(proof, target, {*all}, where);

  if (proof.allows_shortcuts() &&
      (is_covered_in_slabs(target, sources) || is_covered_in_slabs(with_axes_merged(unguarded(target)), sources)))
    return std::nullopt;

  Query query{"coverage"};
  const Footprint plain_target = unguarded(target);
  const Instance wanted(query, plain_target);
  query.formula = wanted.happens();
  for (const Footprint& source : sources) {
    if (source.is_empty()) continue;
    const size_t first = query.extents.size();
    const Footprint plain_source = unguarded(source);
    const Instance given(query, plain_source);
    query.formula.parts.push_back(
        !query.exists_from(first, given.happens() && equal(given.address(), wanted.address())));
  }
  const std::optional<Point> point = proof.find(query, where);
  return point ? std::optional(wanted.address().at(*point)) : std::nullopt;
}

}  // namespace fuseproof::checker
