#include "oracle/checker/footprint.h"

#include <algorithm>
#include <utility>

namespace fuseproof::checker {
namespace {

/// Adds a variable that runs from `lowest` to `highest`.
Affine new_variable(Footprint& footprint, int64_t lowest, int64_t highest) {
  footprint.extents.push_back(std::max<int64_t>(highest - lowest + 1, 0));
  return Affine::of(static_cast<VarId>(footprint.extents.size() - 1)) + lowest;
}

/// Gives the footprint, which has the step's domain, the other variables of the access. Returns its position in those.
/// A quotient and a guard each become an equation, with a remainder or a slack as a further variable.
Affine bind_position(Footprint& footprint, const plan::Access& access, const Affine& position) {
  std::vector<Affine> variables;
  for (size_t axis = 0; axis < footprint.extents.size(); ++axis)
    variables.push_back(Affine::of(static_cast<VarId>(axis)));
  for (int64_t extent : access.loops) variables.push_back(new_variable(footprint, 0, extent - 1));
  Affine looked_up;
  for (const plan::Lookup& lookup : access.lookups)
    looked_up += variables.emplace_back(new_variable(footprint, 0, lookup.extent - 1)) * lookup.stride;
  for (const auto& [given, divisor] : access.quotients) {
    const Affine dividend = given.substitute(variables);
    const Affine quotient = new_variable(footprint, floor_div(dividend.lowest(footprint.extents), divisor),
                                         floor_div(dividend.highest(footprint.extents), divisor));
    footprint.guards.push_back({dividend, quotient * divisor + new_variable(footprint, 0, divisor - 1)});
    variables.push_back(quotient);
  }
  for (const Affine& given : access.guards) {
    const Affine guard = given.substitute(variables);
    if (footprint.is_empty() || guard.lowest(footprint.extents) >= 0) continue;
    footprint.guards.push_back({guard, new_variable(footprint, 0, guard.highest(footprint.extents))});
  }
  return position.substitute(variables) + looked_up;
}

}  // namespace

Footprint as_footprint(const StridedSet& strided, int64_t bytes) {
  Footprint all{{}, {}, Affine(strided.first), bytes};
  for (const Run& run : strided.runs) {
    all.address += Affine::of(static_cast<VarId>(all.extents.size()), run.stride);
    all.extents.push_back(run.count);
  }
  return all;
}

Footprint with_axes_merged(const Footprint& footprint) {
  return footprint.guards.empty() ? as_footprint(strided_set_of(footprint.address, footprint.extents), footprint.bytes)
                                  : footprint;
}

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
  if (is_by_axis(value, access)) {
    footprint.address = footprint.address.substitute(*access.index);
  } else {
    footprint.address = bind_position(footprint, access, access.index->front()) * footprint.bytes + value.offset;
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

bool is_aligned_for(const plan::Plan& plan, const plan::Value& value, DType dtype) {
  return value.offset % size_of(dtype) == 0 && plan.spaces[value.space].alignment >= size_of(dtype);
}

Instance::Instance(Query& query, const Footprint& footprint) : footprint_(footprint) {
  for (int64_t extent : footprint.extents) variables_.push_back(query.new_variable(extent));
}

void Instance::share(const Instance& other, const std::vector<VarId>& vars) {
  for (VarId var : vars) variables_[index_of(var)] = other[var];
}

Formula Instance::happens() const {
  std::vector<Formula> guards;
  guards.reserve(footprint_.guards.size());
  for (const Guard& guard : footprint_.guards) guards.push_back(equal((*this)(guard.flat), (*this)(guard.position)));
  return all_of(std::move(guards));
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

std::optional<int64_t> find_overlap_outside(Proof& proof, const Footprint& a, const Footprint& b,
                                            const Footprint& except, std::string_view where) {
  // The exact question needs a quantifier, so any byte that the two share is tried first.
  const std::optional<int64_t> byte = find_overlap(proof, a, b, where);
  if (!byte || !find_overlap(proof, {{}, {}, Affine(*byte), 1}, except, where)) return byte;
  const Footprint bytes_of_a = with_axes_merged(byte_by_byte(a));
  const Footprint bytes_of_b = with_axes_merged(byte_by_byte(b));
  const Footprint left_out = with_axes_merged(byte_by_byte(except));
  Query query{"overlap-outside"};
  const Instance first(query, bytes_of_a);
  const Instance second(query, bytes_of_b);
  const size_t bound = query.extents.size();
  const Instance third(query, left_out);
  query.formula = first.happens() && second.happens() && first.overlaps(second) &&
                  !query.exists_from(bound, third.happens() && third.overlaps(first));
  const std::optional<Point> point = proof.find(query, where);
  return point ? std::optional(first.address().at(*point)) : std::nullopt;
}

std::optional<Clash> find_clash(Proof& proof, const Footprint& a, const Footprint& b, size_t axes,
                                std::string_view where) {
  if (a.is_empty() || b.is_empty() || (proof.allows_shortcuts() && !ranges_meet(a, b))) return std::nullopt;
  Query query{"clash"};
  const Instance first(query, a);
  const Instance second(query, b);
  std::vector<Formula> differences;
  differences.reserve(axes);
  for (size_t axis = 0; axis < axes; ++axis)
    differences.push_back(!equal(first[static_cast<VarId>(axis)], second[static_cast<VarId>(axis)]));
  query.formula = first.happens() && second.happens() && first.overlaps(second) && any_of(std::move(differences));
  const std::optional<Point> point = proof.find(query, where);
  if (!point) return std::nullopt;
  Clash clash{first.shared_byte(second, *point), {}, {}};
  for (size_t axis = 0; axis < axes; ++axis) {
    clash.first.push_back(first[static_cast<VarId>(axis)].at(*point));
    clash.second.push_back(second[static_cast<VarId>(axis)].at(*point));
  }
  return clash;
}

bool is_injective(const Affine& flat, const Shape& extents) {
  // As with the digits of a number, no two points collide if each stride exceeds all that the finer ones can add up to.
  int64_t reach = 0;
  for (const Run& run : sorted_runs(flat, extents)) {
    if (run.stride <= reach) return false;
    reach += run.stride * (run.count - 1);
  }
  return true;
}

}  // namespace fuseproof::checker
