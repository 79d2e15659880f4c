#include "oracle/checker/footprint.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>
#include <utility>

namespace fuseproof::checker {
namespace {

struct Run {
  int64_t stride;
  int64_t count;
  auto operator<=>(const Run&) const = default;
};

/// The values that an expression takes on a box: `first`, plus any number of steps along each run.
struct Lattice {
  int64_t first = 0;
  std::vector<Run> runs;
  bool operator==(const Lattice&) const = default;
};

std::vector<Run> sorted_runs(const Affine& affine, const Shape& extents) {
  std::vector<Run> runs;
  for (VarId var : affine.variables()) {
    if (extents[index_of(var)] > 1) runs.push_back({std::abs(affine.stride(var)), extents[index_of(var)]});
  }
  std::ranges::sort(runs);
  return runs;
}

/// A run absorbs each coarser one that leaves no gap, so that a vectorised and a plain walk come out alike.
Lattice lattice_of(const Affine& affine, const Shape& extents) {
  Lattice lattice{affine.lowest(extents), {}};
  for (const Run& run : sorted_runs(affine, extents)) {
    const auto finer = std::ranges::find_if(
        lattice.runs, [&](const Run& r) { return run.stride % r.stride == 0 && run.stride / r.stride <= r.count; });
    if (finer == lattice.runs.end()) {
      lattice.runs.push_back(run);
    } else {
      finer->count += (run.count - 1) * (run.stride / finer->stride);
    }
  }
  return lattice;
}

/// Whether it has every multiple of `step` from `low` to `high`, counting from its own first.
bool spans(const Lattice& lattice, int64_t step, int64_t low, int64_t high) {
  if (lattice.runs.empty()) return low == lattice.first && high == lattice.first;
  return lattice.runs.size() == 1 && lattice.runs[0].stride == step && lattice.first <= low &&
         high <= lattice.first + (step * (lattice.runs[0].count - 1));
}

/// Whether each step of `inner` is a whole number of steps along one run of `outer`, and they all stay within it.
bool lies_within(const Lattice& inner, Lattice outer) {
  int64_t distance = inner.first - outer.first;
  if (distance < 0) return false;
  for (Run& run : std::views::reverse(outer.runs)) {
    run.count -= distance / run.stride;
    distance %= run.stride;
  }
  for (const Run& run : inner.runs) {
    auto coarsest_first = std::views::reverse(outer.runs);
    const auto host = std::ranges::find_if(coarsest_first, [&](const Run& r) { return run.stride % r.stride == 0; });
    if (host == coarsest_first.end()) return false;
    host->count -= (run.count - 1) * (run.stride / host->stride);
  }
  return distance == 0 && std::ranges::all_of(outer.runs, [](const Run& run) { return run.count > 0; });
}

/// The same elements without the ties, if they let their coordinates take every value: each `flat` must reach all
/// positions, with variables that nothing else depends on. This is "the split is a bijection", checked apart.
Footprint untied(Footprint footprint) {
  const std::vector<VarId> addressing = footprint.address.variables();
  std::set<VarId> taken(addressing.begin(), addressing.end());
  for (const Tie& tie : footprint.ties) {
    for (VarId var : tie.position.variables()) taken.insert(var);
  }
  for (const Tie& tie : footprint.ties) {
    if (!spans(lattice_of(tie.flat, footprint.extents), 1, 0, tie.position.highest(footprint.extents)))
      return footprint;
    for (VarId var : tie.flat.variables()) {
      if (!taken.insert(var).second) return footprint;
    }
  }
  footprint.ties.clear();
  return footprint;
}

Footprint as_footprint(const Lattice& lattice, int64_t bytes) {
  Footprint all{{}, {}, Affine(lattice.first), bytes};
  for (const Run& run : lattice.runs) {
    all.address += Affine::of(static_cast<VarId>(all.extents.size()), run.stride);
    all.extents.push_back(run.count);
  }
  return all;
}

/// The same elements in fewer variables, which the solver finds much easier.
Footprint with_axes_merged(const Footprint& footprint) {
  return footprint.ties.empty() ? as_footprint(lattice_of(footprint.address, footprint.extents), footprint.bytes)
                                : footprint;
}

/// The union of a loop of vectors and its tail, where the second continues one run of the first.
std::optional<Footprint> with_tail(const Footprint& main, const Footprint& tail) {
  if (main.is_empty() || tail.is_empty() || !untied(main).ties.empty() || !untied(tail).ties.empty())
    return std::nullopt;
  const Lattice have = lattice_of(main.address, main.extents);
  const Lattice more = lattice_of(tail.address, tail.extents);
  for (size_t i = 0; i < have.runs.size(); ++i) {
    for (int64_t count = 1; count < kernel::kMaxVectorBytes; ++count) {
      Lattice next = have;
      next.first += have.runs[i].stride * have.runs[i].count;
      next.runs[i].count = count;
      const Footprint wanted = as_footprint(next, main.bytes);
      if (next.first != more.first || lattice_of(wanted.address, wanted.extents) != more) continue;
      Lattice both = have;
      both.runs[i].count += count;
      return as_footprint(both, main.bytes);
    }
  }
  return std::nullopt;
}

/// A kernel that looks up each lane apart has a site for each. Where they are one pattern at even steps, this is
/// their union as one footprint.
std::optional<Footprint> lanes_together(const std::vector<Footprint>& sites) {
  std::set<int64_t> firsts;
  std::vector<Run> runs;
  for (const Footprint& site : sites) {
    const Lattice lattice = lattice_of(site.address, site.extents);
    if (site.is_empty() || !untied(site).ties.empty() || (!firsts.empty() && lattice.runs != runs)) return std::nullopt;
    runs = lattice.runs;
    firsts.insert(lattice.first);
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

bool Footprint::is_empty() const { return std::ranges::find(extents, 0) != extents.end(); }

Footprint footprint_of(const plan::Value& value) {
  const int64_t size = size_of(value.type.dtype);
  return {value.type.shape, {}, Affine(0, value.type.strides) * size + value.offset, size};
}

Footprint footprint_of(const plan::Plan& plan, const plan::Step& step, const plan::Access& access) {
  const plan::Value& value = plan.values[access.value];
  Footprint footprint = footprint_of(value);
  if (!access.index) return footprint;
  footprint.extents = step.domain;
  footprint.bytes = size_of(dtype_of(plan, access));
  footprint.address = is_by_axis(value, access) ? footprint.address.substitute(*access.index)
                                                : access.index->front() * footprint.bytes + value.offset;
  for (const plan::Lookup& lookup : access.lookups) {
    footprint.address += Affine::of(static_cast<VarId>(footprint.extents.size()), lookup.stride * footprint.bytes);
    footprint.extents.push_back(lookup.extent);
  }
  return footprint;
}

Footprint footprint_of(const plan::Plan& plan, const plan::Tensor& tensor) {
  const int64_t size = size_of(tensor.type.dtype);
  return {tensor.type.shape,
          {},
          Affine(tensor.offset, tensor.type.strides) * size + plan.values[tensor.value].offset,
          size};
}

Instance::Instance(Query& query, const Footprint& footprint) : footprint_(footprint) {
  for (int64_t extent : footprint.extents) variables_.push_back(query.new_variable(extent));
}

void Instance::share(const Instance& other, const std::vector<VarId>& vars) {
  for (VarId var : vars) variables_[index_of(var)] = other[var];
}

Formula Instance::happens() const {
  std::vector<Formula> ties;
  ties.reserve(footprint_.ties.size());
  for (const Tie& tie : footprint_.ties) ties.push_back(equal((*this)(tie.flat), (*this)(tie.position)));
  return all_of(std::move(ties));
}

Formula Instance::overlaps(const Instance& other) const {
  const Affine distance = address() - other.address();
  const int64_t size = footprint_.bytes;
  const auto is_whole = [&](int64_t bytes) { return bytes % size == 0; };
  // Equal, aligned elements overlap only by coinciding, and an equation is much the easier to solve.
  if (size == other.footprint_.bytes && is_whole(distance.offset()) &&
      std::ranges::all_of(distance.strides(), is_whole)) {
    return equal(distance, Affine());
  }
  return less(distance, Affine(other.footprint_.bytes)) && less(Affine(-size), distance);
}

int64_t Instance::shared_byte(const Instance& other, const Point& point) const {
  return std::max(address().at(point), other.address().at(point));
}

Footprint byte_by_byte(Footprint footprint) {
  footprint.address += Affine::of(static_cast<VarId>(footprint.extents.size()));
  footprint.extents.push_back(std::exchange(footprint.bytes, 1));
  return footprint;
}

bool ranges_meet(const Footprint& a, const Footprint& b) {
  return a.address.lowest(a.extents) < b.address.highest(b.extents) + b.bytes &&
         b.address.lowest(b.extents) < a.address.highest(a.extents) + a.bytes;
}

std::optional<int64_t> find_overlap(Proof& proof, const Footprint& a, const Footprint& b, std::string_view where) {
  if (a.is_empty() || b.is_empty() || (proof.allows_shortcuts() && !ranges_meet(a, b))) return std::nullopt;
  Query query{"overlap"};
  const Footprint plain_a = with_axes_merged(a);
  const Footprint plain_b = with_axes_merged(b);
  const Instance first(query, plain_a);
  const Instance second(query, plain_b);
  query.formula = first.happens() && second.happens() && first.overlaps(second);
  const std::optional<Point> point = proof.find(query, where);
  return point ? std::optional(first.shared_byte(second, *point)) : std::nullopt;
}

bool is_injective(const Affine& flat, const Shape& extents) {
  int64_t reach = 0;
  for (const Run& run : sorted_runs(flat, extents)) {
    if (run.stride <= reach) return false;
    reach += run.stride * (run.count - 1);
  }
  return true;
}

bool plainly_covers(const Footprint& source, const Footprint& target) {
  if (!untied(source).ties.empty()) return false;
  const Lattice have = lattice_of(source.address, source.extents);
  // Ignoring the target's ties can only add elements to it.
  const Lattice wanted = lattice_of(target.address, target.extents);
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
      (is_covered_in_slabs(target, sources) || is_covered_in_slabs(with_axes_merged(untied(target)), sources)))
    return std::nullopt;

  Query query{"coverage"};
  const Footprint plain_target = untied(target);
  const Instance wanted(query, plain_target);
  query.formula = wanted.happens();
  for (const Footprint& source : sources) {
    if (source.is_empty()) continue;
    const size_t first = query.extents.size();
    const Footprint plain_source = untied(source);
    const Instance given(query, plain_source);
    query.formula.parts.push_back(
        !query.exists_from(first, given.happens() && equal(given.address(), wanted.address())));
  }
  const std::optional<Point> point = proof.find(query, where);
  return point ? std::optional(wanted.address().at(*point)) : std::nullopt;
}

}  // namespace fuseproof::checker
